import { parseCollation } from '../../base/bson/collation.js';
import type { Doc } from '../../base/bson/document.js';
import { EVERYTHING, KEY_END, type Key, type Span } from '../../base/bson/key.js';
import { intersect, spanHolding, subtract } from '../../base/keys/spans.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import type { Core } from '../../cluster/core.js';
import { type Answer, ReplicaRead } from '../../cluster/holders.js';
import { compileFilter } from '../../query/match/compile.js';
import type { Scan, Space } from '../../storage/store/versioned-table.js';
import type { Matched } from './reader.js';
import { readDocuments, restAfter, scanDocuments, withDocuments } from './stored.js';

// What a node answers about the documents that it holds, for a reader that needs more than its own.

interface At {
  readonly space: Space;
  readonly time: ClusterTime;
}

/** A filter as it travels. */
export interface PackedFilter {
  readonly filter: Doc;
  readonly collation: Doc | undefined;
  /** Each value inside a document, which is empty if it is missing. */
  readonly variables: readonly (readonly [name: string, holder: Doc])[];
  readonly limit: number | undefined;
}

interface ScanRequest extends At {
  readonly scan: Scan;
  readonly where: PackedFilter | undefined;
}

/** A question about an index is for the documents of some spans. Those that the holder lacks are left for another. */
interface IndexRequest extends At {
  readonly index: Space;
  readonly owners: readonly Span[];
}

interface PartAnswer<T> {
  readonly part: T;
  readonly missing: readonly Span[];
}

/** Runs `read` on the spans that are readable here, provided that they have the key. */
function holding<Reply>(core: Core, { space, time }: At, key: Key, read: (spans: Span[]) => Reply): Answer<Reply> {
  const { store, snapshotFloor } = core.replica;
  const held = spanHolding(store.holdings.of(space), key);
  if (!held) return null;
  const since = Math.max(held.since, snapshotFloor);
  return time < since ? { since } : { reply: read(store.holdings.readableAt(space, time)) };
}

/** Answers for the first so many of the keys, of which some may be left to other holders. */
export const FETCH = new ReplicaRead('fetch', (core, request: At & { readonly ids: readonly Key[] }) =>
  holding(core, request, request.ids[0] as Key, (spans) => {
    const ids = request.ids.filter((id) => spanHolding(spans, id));
    const documents = readDocuments(core.replica.store, request.space, ids, request.time);
    return documents.map((document, at) => [ids[at] as Key, document] as const);
  }),
);

/** Scans from the near end of the span for as far as it holds it. */
export const SCAN = new ReplicaRead('scan', (core, request: ScanRequest) => {
  const { space, time, scan, where } = request;
  const { span, reverse } = scan;
  const { store } = core.replica;
  const parts = intersect(store.holdings.of(space), [span]);
  const near = parts.at(reverse ? -1 : 0);
  if (!near || (reverse ? near.to < span.to : near.from > span.from)) return null;
  return holding(core, request, near.from, (spans) => {
    const [own] = intersect([span], [spanHolding(spans, near.from) as Span]) as [Span];
    const { rows, rest } = scanDocuments(store, space, { ...scan, span: own }, time);
    const unread = reverse ? { ...span, to: rest?.to ?? own.from } : { ...span, from: rest?.from ?? own.to };
    return narrow({ rows, rest: unread.from < unread.to ? unread : undefined }, scan, where);
  });
});

function scanOwnEntries({ replica }: Core, { index, owners, time, scan }: IndexRequest & ScanRequest, spans: Span[]) {
  const { rows, rest } = replica.store.entries.scan(index, scan, time);
  const own = intersect(owners, spans);
  return { rows: rows.filter(({ value }) => spanHolding(own, value)), rest };
}

const aboutIndex = <Request extends IndexRequest, T>(
  name: string,
  read: (core: Core, request: Request, spans: Span[]) => T,
): ReplicaRead<Request, PartAnswer<T>> =>
  new ReplicaRead(name, (core, request: Request) =>
    holding(core, request, (request.owners[0] as Span).from, (spans) => ({
      part: read(core, request, spans),
      missing: subtract(request.owners, spans),
    })),
  );

export const SCAN_ENTRIES = aboutIndex('scanEntries', scanOwnEntries);

export const SCAN_INDEX = aboutIndex('scanIndex', (core, request: IndexRequest & ScanRequest, spans) => {
  const { space, scan, time, where } = request;
  const entries = scanOwnEntries(core, request, spans);
  return narrow(withDocuments(core.replica.store, space, scan, entries, time), scan, where);
});

const wasWritten = ({ replica: { store } }: Core, table: 'documents' | 'entries', space: Space, time: ClusterTime) => {
  return (key: Key) => store[table].wasWrittenAfter(space, { from: key, to: key + KEY_END }, time);
};

/** Whether any of the keys, of documents or else of the index, was written after `after`. */
export const WAS_WRITTEN = new ReplicaRead(
  'wasWritten',
  (core, request: At & { index: Space | undefined; owners: readonly Span[]; keys: Key[]; after: ClusterTime }) => {
    const { space, index, owners, keys, after } = request;
    return holding(core, { space, time: after }, (owners[0] as Span).from, (spans): PartAnswer<boolean> => {
      const part = index
        ? keys.some(wasWritten(core, 'entries', index, after))
        : keys.filter((key) => spanHolding(spans, key)).some(wasWritten(core, 'documents', space, after));
      return { part, missing: subtract(owners, spans) };
    });
  },
);

/** Any replica's share stands for the whole, since it only steers a plan. */
export const HOLDS_MORE = new ReplicaRead(
  'holdsMore',
  ({ replica: { store } }, request: At & { index: Space | undefined; span: Span; count: number }) => {
    const { space, index, span, count } = request;
    if (!store.holdings.has(space, index ? EVERYTHING.from : span.from)) return null;
    return { reply: (index ? store.entries : store.documents).keyAt(index ?? space, span, count) !== undefined };
  },
);

export const DOCUMENT_READS = [FETCH, SCAN, SCAN_ENTRIES, SCAN_INDEX, WAS_WRITTEN, HOLDS_MORE];

/** Keeps the matches, and no more of them than the limit. */
function narrow(scanned: Matched, scan: Scan, where: PackedFilter | undefined): Matched {
  if (!where) return scanned;
  const variables = new Map(where.variables.map(([name, holder]) => [name, holder.get('value')]));
  const matches = compileFilter(where.filter, { collation: parseCollation(where.collation), variables });
  const rows = [];
  let skippedCount = 0;
  for (const row of scanned.rows) {
    if (!matches(row.document)) skippedCount++;
    else if (rows.push({ ...row, isMatch: true }) === where.limit) {
      return { rows, rest: restAfter(row.key, scan), skippedCount };
    }
  }
  return { rows, rest: scanned.rest, skippedCount };
}
