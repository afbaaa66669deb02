import { Doc } from '../../base/bson/document.js';
import type { Key, Span } from '../../base/bson/key.js';
import { intersect } from '../../base/keys/spans.js';
import { SCAN_BYTES_MAX } from '../../base/limits.js';
import { MEMORY, noRoomForQuery, SMALL_BYTES_MAX } from '../../base/memory.js';
import { Reservation } from '../../base/structures/memory-pool.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import type { Operation } from '../../base/time/operation.js';
import type { Predicate } from '../../query/match/compile.js';
import type { StoreView, TableView } from '../../storage/store/store-view.js';
import { keyOfDocument, nextPacked } from '../../storage/store/tables/packed.js';
import {
  inScanOrder,
  type Row,
  restAfter,
  type Scan,
  type Scanned,
  type Space,
} from '../../storage/store/tables/scan.js';
import { checkSeals } from '../../storage/store/tables/seal.js';
import type { Found, Matched, PlannedScan, Where } from './reader.js';

// The one scan of a node's store, for its own clients and for other nodes. The caller has made sure that the node
// holds what is asked for. A page is read in one step, and then filtered in as many as that takes.

/** A page before its filter. The documents of a plain scan are still packed, as the store gave them. */
export interface Unfiltered extends Matched {
  readonly packed?: Buffer | undefined;
}

/** A shorter document has few entries in an index, and costs less to test for each of them than to remember. */
const REMEMBERED_BYTES_MIN = 1024;

/** The documents of the first so many keys: at least one, and fewer than all if they are large. */
export function readDocuments(
  store: StoreView,
  space: Space,
  ids: readonly Key[],
  time: ClusterTime,
): (Doc | undefined)[] {
  return store.documents.getMany(space, ids, time).map((value) => value && Doc.read(value));
}

/** The next documents in the order of `_id`. */
export function readPage(store: StoreView, space: Space, scan: PlannedScan, time: ClusterTime): Unfiltered {
  if (scan.within?.every(({ exact }) => exact)) {
    const rows = spansOf(scan).map(({ from }) => ({ key: from, value: from }));
    const ids = rows.map(({ key }) => key);
    return followEntries({ rows, rest: undefined }, readDocuments(store, space, ids, time), scan);
  }
  const { packed, rows, rest } = scan.within
    ? { ...scanSpans(store.documents, space, scan, time), packed: undefined }
    : store.documents.page(space, scan, time);
  return { packed, rows: rows.map(({ key, value }) => ({ key, id: key, document: Doc.read(value) })), rest };
}

export function readEntries(store: StoreView, index: Space, scan: PlannedScan, time: ClusterTime): Scanned<Row<Key>> {
  return scan.within ? scanSpans(store.entries, index, scan, time) : store.entries.scan(index, scan, time);
}

/** Joins an index's entries to the documents of the first so many of them. */
export function followEntries(
  { rows: entries, rest }: Scanned<Row<Key>>,
  documents: readonly (Doc | undefined)[],
  scan: Scan,
): Unfiltered {
  const rows: Found[] = [];
  for (let at = 0; at < documents.length; at++) {
    const document = documents[at];
    const { key, value: id } = entries[at] as Row<Key>;
    // A new release of ICU may fold a rare string in a new way, and so leave its old entry behind.
    if (document) rows.push({ key, id, document, isMatch: false });
  }
  const isCutShort = documents.length < entries.length;
  return { rows, rest: isCutShort ? restAfter((entries[documents.length - 1] as Row<Key>).key, scan) : rest };
}

/** Filters a page. A packed document is tested where it lies, and only one that matches gets a key and a row. */
export async function keepMatches(page: Unfiltered, reverse: boolean, where: Where | undefined): Promise<Matched> {
  const test = new PageTest(page, where);
  while (test.runSome()) if (where?.operation.mustPause) await yieldHolding(page, where.operation);
  const { rows, skippedCount } = test;
  return {
    rows: page.packed && !where?.isUnordered ? inScanOrder(rows, reverse) : rows,
    rest: page.rest,
    skippedCount,
    packedBytes: where && page.packed?.length,
  };
}

async function yieldHolding({ packed, rows }: Unfiltered, operation: Operation): Promise<void> {
  using held = new Reservation(MEMORY.queries);
  held.add(rows.reduce((bytes, { document }) => bytes + document.byteLength, packed?.length ?? 0));
  if (held.bytes > SMALL_BYTES_MAX && MEMORY.queries.isAtCeiling) throw noRoomForQuery();
  await operation.yield();
}

/** A match whose key is made only if something asks for it. */
class KeylessMatch implements Found {
  constructor(readonly document: Doc) {}

  get id(): Key {
    return keyOfDocument(this.document);
  }

  get key(): Key {
    return this.id;
  }

  get isMatch(): boolean {
    return true;
  }
}

/** The filtering of one page, in steps that are short enough to go without a look at the clock. */
class PageTest {
  readonly rows: Found[] = [];
  skippedCount: number;
  /** The next byte of a packed page, or the next row of another. */
  #at = 0;
  readonly #stepBytes: number;
  /** None if every row matches. */
  readonly #matches: Predicate | undefined;

  constructor(
    private readonly page: Unfiltered,
    private readonly where: Where | undefined,
  ) {
    if (page.packed) checkSeals(page.packed);
    this.skippedCount = page.skippedCount ?? 0;
    const filter = where?.isExact ? undefined : where?.filter;
    this.#matches = filter?.matches;
    this.#stepBytes = filter?.untimedBytes ?? Number.POSITIVE_INFINITY;
  }

  /** Returns whether there is more. */
  runSome(): boolean {
    return this.page.packed ? this.#testPacked(this.page.packed) : this.#testRows(this.page.rows);
  }

  #testPacked(packed: Buffer): boolean {
    const matches = this.#matches;
    const isUnordered = this.where?.isUnordered;
    const end = Math.min(packed.length, this.#at + 1 + this.#stepBytes);
    let at = this.#at;
    for (; at < end; at = nextPacked(packed, at)) {
      const document = Doc.read(packed, at);
      if (matches && !matches(document)) this.skippedCount++;
      else if (isUnordered) this.rows.push(new KeylessMatch(document));
      else {
        const id = keyOfDocument(document);
        this.rows.push({ key: id, id, document, isMatch: this.where !== undefined });
      }
    }
    this.#at = at;
    return at < packed.length;
  }

  #testRows(rows: readonly Found[]): boolean {
    const { where } = this;
    const matches = this.#matches;
    for (let bytes = 0; this.#at < rows.length && bytes <= this.#stepBytes; this.#at++) {
      const row = rows[this.#at] as Found;
      const { key, id, document } = row;
      if (matches) bytes += document.byteLength;
      if (!where || row.isMatch) this.rows.push(row);
      else if (!matches || matches(document)) this.rows.push({ key, id, document, isMatch: true });
      else {
        this.skippedCount++;
        if (document.byteLength >= REMEMBERED_BYTES_MIN) where.seen?.rejected.add(id);
      }
    }
    return this.#at < rows.length;
  }
}

/** The spans that a scan is to read, in its order. */
function spansOf({ span, within = [span], reverse }: PlannedScan): Span[] {
  const spans = intersect(within, [span]);
  return reverse ? spans.reverse() : spans;
}

/** Reads span after span until it has a page. */
function scanSpans<V extends Buffer | string>(
  table: TableView<V>,
  space: Space,
  scan: PlannedScan,
  time: ClusterTime,
): Scanned<Row<V>> {
  const { reverse, rowsMax } = scan;
  const unreadFrom = ({ from, to }: Span) => (reverse ? { from: scan.span.from, to } : { from, to: scan.span.to });
  const rows: Row<V>[] = [];
  let bytes = 0;
  for (const span of spansOf(scan)) {
    if (rows.length >= rowsMax || bytes >= SCAN_BYTES_MAX) return { rows, rest: unreadFrom(span) };
    const part = table.scan(space, { span, reverse, rowsMax: rowsMax - rows.length }, time);
    for (const row of part.rows) {
      rows.push(row);
      bytes += row.key.length + row.value.length;
    }
    if (part.rest) return { rows, rest: unreadFrom(part.rest) };
  }
  return { rows, rest: undefined };
}
