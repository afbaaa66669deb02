import type { Doc } from '../../base/bson/document.js';
import { EVERYTHING, type Key, type Span } from '../../base/bson/key.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import type { ReadCore } from '../../cluster/core.js';
import { rangeAt } from '../../cluster/subjects.js';
import { inScanOrder, keyAfter, type Row, type Scanned, type Space } from '../../storage/store/tables/scan.js';
import { FETCH, HOLDS_MORE_ENTRIES, SCAN, SCAN_ENTRIES, SCAN_INDEX, WAS_WRITTEN } from './held.js';
import type { Matched, PlannedScan, Where } from './reader.js';

const SENT_FILTER_BYTES_MAX = 16 * 1024;
const FETCH_BYTES_MAX = 1024 * 1024;
/** Keeps a message small, and a replica's event loop free. */
const CHECKED_KEYS_MAX = 2000;

/** Reads a collection that this node does not hold the whole of, by asking its replicas in turn. */
export class RemoteReader {
  constructor(
    private readonly core: ReadCore,
    private readonly space: Space,
    private readonly time: ClusterTime,
  ) {}

  async fetch(ids: readonly Key[]): Promise<(Doc | undefined)[]> {
    const { core, space, time } = this;
    const found = new Map<Key, Doc | undefined>();
    const documents: (Doc | undefined)[] = [];
    let bytes = 0;
    for (const id of ids) {
      if (!found.has(id)) {
        if (bytes >= FETCH_BYTES_MAX) break;
        const request = { space, time, ids: ids.slice(documents.length).filter((other) => !found.has(other)) };
        for (const [key, document] of await FETCH.ask(core, request, rangeAt(core, space, id))) {
          found.set(key, document);
          bytes += document?.byteLength ?? 0;
        }
      }
      documents.push(found.get(id));
    }
    return documents;
  }

  async scan(scan: PlannedScan, where: Where | undefined): Promise<Matched> {
    const { core, space, time } = this;
    const { span, reverse } = scan;
    if (span.from >= span.to) return { rows: [], rest: undefined };
    const about = rangeAt(core, space, reverse ? span.to : span.from, reverse);
    return SCAN.ask(core, { space, time, scan, where: where && pack(where) }, about);
  }

  async scanIndex(index: Space, whole: PlannedScan, given: Where | undefined): Promise<Matched> {
    const { core, space, time } = this;
    const where = given && pack(given);
    let skippedCount = 0;
    const { rows, rest } = await this.#merge(whole, async (scan, owners, about) => {
      const answer = await SCAN_INDEX.ask(core, { space, time, index, owners, scan, where }, about);
      skippedCount += answer.part.skippedCount ?? 0;
      return answer;
    });
    return { rows, rest, skippedCount };
  }

  scanEntries(index: Space, whole: PlannedScan): Promise<Scanned<Row<Key>>> {
    const { core, space, time } = this;
    return this.#merge(whole, (scan, owners, about) =>
      SCAN_ENTRIES.ask(core, { space, time, index, owners, scan, where: undefined }, about),
    );
  }

  /** Whether any one replica has more than so many entries in the span. They may all belong to one range's documents. */
  async holdsMoreEntries(index: Space, span: Span, count: number): Promise<boolean> {
    const { core, space, time } = this;
    let owners: readonly Span[] = [EVERYTHING];
    for (let [first] = owners; first; [first] = owners) {
      const request = { space, time, index, owners, span, count };
      const { part, missing } = await HOLDS_MORE_ENTRIES.ask(core, request, rangeAt(core, space, first.from));
      if (part) return true;
      owners = missing;
    }
    return false;
  }

  /** Whether any of these keys, of documents or of a unique index, was written after that time. */
  async wasWritten(index: Space | undefined, all: readonly Key[], after: ClusterTime): Promise<boolean> {
    const { core, space, time } = this;
    for (let at = 0; at < all.length; at += CHECKED_KEYS_MAX) {
      const keys = all.slice(at, at + CHECKED_KEYS_MAX).sort();
      let owners: readonly Span[] = index ? [EVERYTHING] : keys.map((key) => ({ from: key, to: keyAfter(key) }));
      for (let [first] = owners; first; [first] = owners) {
        const request = { space, time, index, owners, keys, after };
        const { part, missing } = await WAS_WRITTEN.ask(core, request, rangeAt(core, space, first.from));
        if (part) return true;
        owners = missing;
      }
    }
    return false;
  }

  /**
   * Each replica has index entries only for its own documents, and may stop at a different key. The merged page ends
   * where the earliest of them stopped, because beyond that some entries could be missing.
   */
  async #merge<T extends { readonly key: Key }>(
    whole: PlannedScan,
    ask: (
      scan: PlannedScan,
      owners: readonly Span[],
      about: ReturnType<typeof rangeAt>,
    ) => Promise<{ part: Scanned<T>; missing: readonly Span[] }>,
  ): Promise<Scanned<T>> {
    const { reverse } = whole;
    const found: T[] = [];
    let { from, to } = whole.span;
    let owners: readonly Span[] = [EVERYTHING];
    for (let [first] = owners; first; [first] = owners) {
      const about = rangeAt(this.core, this.space, first.from);
      const { part, missing } = await ask({ ...whole, span: { from, to } }, owners, about);
      found.push(...part.rows);
      if (part.rest && reverse) from = part.rest.to;
      else if (part.rest) to = part.rest.from;
      owners = missing;
    }
    const rows = found.filter(({ key }) => key >= from && key < to);
    const rest = reverse ? { from: whole.span.from, to: from } : { from: to, to: whole.span.to };
    return { rows: inScanOrder(rows, reverse), rest: rest.from < rest.to ? rest : undefined };
  }
}

/** A long filter would be sent and compiled again for every page, so it is tested by the node that asks. */
const pack = ({ filter, limit }: Where) =>
  filter.source.byteLength <= SENT_FILTER_BYTES_MAX ? { ...filter.pack(), limit } : undefined;
