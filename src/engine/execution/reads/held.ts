import { EVERYTHING, KEY_END, type Key, type Span } from '../../base/bson/key.js';
import { intersect, spanHolding, subtract } from '../../base/keys/spans.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import { Operation } from '../../base/time/operation.js';
import type { LocalCore } from '../../cluster/core.js';
import { type Answer, ReplicaRead } from '../../cluster/replica-read.js';
import { restAfter, type Space } from '../../storage/store/tables/scan.js';
import type { Found, Matched, PlannedScan } from './reader.js';
import { type PackedFilter, RowFilter } from './row-filter.js';
import { followEntries, keepMatches, readDocuments, readEntries, readPage, type Unfiltered } from './stored.js';

// What a node answers about the documents that it holds, for a reader that needs more than its own.

interface At {
  readonly space: Space;
  readonly time: ClusterTime;
}

interface ScanRequest extends At {
  readonly scan: PlannedScan;
  readonly where: (PackedFilter & { readonly limit: number | undefined }) | undefined;
}

/** A read of an index is for the documents of some spans. A replica names the spans that it lacks, for another to read. */
interface IndexRequest extends At {
  readonly index: Space;
  readonly owners: readonly Span[];
}

interface PartAnswer<T> {
  readonly part: T;
  readonly missing: readonly Span[];
}

/** Runs `read` at once on the spans that are readable here, provided that they have the key. */
async function holding<Reply>(
  { replica: { store, snapshotFloor } }: LocalCore,
  { space, time }: At,
  key: Key,
  read: (spans: Span[]) => Reply | Promise<Reply>,
): Promise<Answer<Reply>> {
  const held = spanHolding(store.holdings.of(space), key);
  if (!held) return null;
  const since = Math.max(held.since, snapshotFloor);
  return time < since ? { since } : { reply: await read(store.holdings.readableAt(space, time)) };
}

/** Reads the first so many of the keys that this node holds. The others are left for other replicas. */
export const FETCH = new ReplicaRead('fetch', (core, request: At & { readonly ids: readonly Key[] }) =>
  holding(core, request, request.ids[0] as Key, (spans) => {
    const ids = request.ids.filter((id) => spanHolding(spans, id));
    const documents = readDocuments(core.replica.store, request.space, ids, request.time);
    return documents.map((document, at) => [ids[at] as Key, document] as const);
  }),
);

/** Scans from the end of the span at which the scan begins, and stops where this node's documents do. */
export const SCAN = new ReplicaRead('scan', (core, request: ScanRequest) => {
  const { space, time, scan } = request;
  const { span, reverse } = scan;
  const { store } = core.replica;
  const parts = intersect(store.holdings.of(space), [span]);
  const near = parts.at(reverse ? -1 : 0);
  if (!near || (reverse ? near.to < span.to : near.from > span.from)) return null;
  return holding(core, request, near.from, (spans) => {
    const [own] = intersect([span], [spanHolding(spans, near.from) as Span]) as [Span];
    const page = readPage(store, space, { ...scan, span: own }, time);
    const unread = reverse ? { ...span, to: page.rest?.to ?? own.from } : { ...span, from: page.rest?.from ?? own.to };
    return matchesFor(core, request, { ...page, rest: unread.from < unread.to ? unread : undefined });
  });
});

function scanOwnEntries(
  { replica }: LocalCore,
  { index, owners, time, scan }: IndexRequest & ScanRequest,
  spans: Span[],
) {
  const { rows, rest } = readEntries(replica.store, index, scan, time);
  const own = intersect(owners, spans);
  return { rows: rows.filter(({ value }) => spanHolding(own, value)), rest };
}

const aboutIndex = <Request extends IndexRequest, T>(
  name: string,
  read: (core: LocalCore, request: Request, spans: Span[]) => T | Promise<T>,
): ReplicaRead<Request, PartAnswer<T>> =>
  new ReplicaRead(name, (core, request: Request) =>
    holding(core, request, (request.owners[0] as Span).from, async (spans) => ({
      part: await read(core, request, spans),
      missing: subtract(request.owners, spans),
    })),
  );

export const SCAN_ENTRIES = aboutIndex('scanEntries', scanOwnEntries);

export const SCAN_INDEX = aboutIndex('scanIndex', (core, request: IndexRequest & ScanRequest, spans) => {
  const { space, scan, time } = request;
  const entries = scanOwnEntries(core, request, spans);
  const ids = entries.rows.map(({ value }) => value);
  return matchesFor(core, request, followEntries(entries, readDocuments(core.replica.store, space, ids, time), scan));
});

const wasWritten = (
  { replica: { store } }: LocalCore,
  table: 'documents' | 'entries',
  space: Space,
  time: ClusterTime,
) => {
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

/** Any replica's part stands for the whole, since it only steers a plan. */
export const HOLDS_MORE = new ReplicaRead(
  'holdsMore',
  ({ replica: { store } }, request: At & { index: Space | undefined; span: Span; count: number }) => {
    const { space, index, span, count } = request;
    if (!store.holdings.has(space, index ? EVERYTHING.from : span.from)) return null;
    return { reply: (index ? store.entries : store.documents).holdsMore(index ?? space, span, count) };
  },
);

export const HOLDS_MORE_ENTRIES = aboutIndex(
  'holdsMoreEntries',
  ({ replica: { store } }, { index, span, count }: IndexRequest & { span: Span; count: number }) =>
    store.entries.holdsMore(index, span, count),
);

export const DOCUMENT_READS = [FETCH, SCAN, SCAN_ENTRIES, SCAN_INDEX, WAS_WRITTEN, HOLDS_MORE, HOLDS_MORE_ENTRIES];

/** Keeps the matches, and no more of them than the limit. */
async function matchesFor({ scheduler }: LocalCore, { scan, where }: ScanRequest, page: Unfiltered): Promise<Matched> {
  const limit = where?.limit;
  const test = where && { filter: RowFilter.unpack(where), operation: new Operation(scheduler), limit };
  const { rows, rest, skippedCount } = await keepMatches(page, scan.reverse, test);
  if (!limit || rows.length < limit) return { rows, rest, skippedCount };
  return { rows: rows.slice(0, limit), rest: restAfter((rows[limit - 1] as Found).key, scan), skippedCount };
}
