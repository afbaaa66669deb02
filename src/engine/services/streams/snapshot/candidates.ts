import type { Doc } from '../../../base/bson/document.js';
import type { Key, Span } from '../../../base/bson/key.js';
import type { Operation } from '../../../base/time/operation.js';
import { isFullScan, Selector } from '../../../execution/reads/select.js';
import type { Snapshot } from '../../../execution/reads/snapshot.js';
import type { Environment } from '../../../query/environment.js';
import type { IndexScan } from '../../../query/indexes/plans/scan.js';
import type { Collection, Index } from '../../../storage/state/collection.js';
import type { Scan } from '../../../storage/store/tables/versioned-table.js';

/** The keys that one search keeps. A copy that has more to send searches again from the last of them. */
const KEYS_MAX = 32_768;
const ENTRIES_PER_SCAN = 2048;
/** An index that holds more than this share of a large collection costs more to search than it saves. */
const INDEXED_SHARE_MAX = 1 / 8;

/** Where the documents that may match a filter lie, in the order of their keys, which is the order of a copy. */
export type Candidates =
  | { readonly spans: readonly Span[] }
  | {
      readonly keys: readonly Key[];
      /** Whether there are none beyond the last. */
      readonly areAll: boolean;
    };

export interface Search {
  readonly snapshot: Snapshot;
  readonly collection: Collection;
  /** About how many documents the collection has. */
  readonly documentCount: number;
  readonly filter: Doc;
  readonly environment: Environment;
  /** The last key that has been copied. */
  readonly after: Key;
  readonly operation: Pick<Operation, 'pause'>;
  isWanted(key: Key): boolean;
}

/** Asks the planner where a filter's matches are. Undefined if it would read the whole collection. */
export async function findCandidates(search: Search): Promise<Candidates | undefined> {
  const { snapshot, collection, filter, environment, after } = search;
  if (filter.isEmpty) return undefined;
  const selector = new Selector(snapshot, collection, { filter }, environment);
  const { point } = selector;
  if (point !== undefined) return { keys: point > after && search.isWanted(point) ? [point] : [], areAll: true };
  await selector.settle();
  const scans = selector.plans[0]?.scans ?? [];
  const [first] = scans;
  if (!first || scans.some(isFullScan)) return undefined;
  if (scans.length === 1 && !first.index) return { spans: first.spans };

  const smallest = new SmallestKeys();
  const countMax = Math.max(KEYS_MAX, search.documentCount * INDEXED_SHARE_MAX);
  let count = 0;
  for (const scan of scans) {
    if (scan.index) collection.countUse(scan.index.name);
    for await (const keys of keysOf(search, scan, selector.indexOf(scan))) {
      count += keys.length;
      if (count > countMax) return undefined;
      for (const key of keys) if (key > after && search.isWanted(key)) smallest.add(key);
    }
  }
  return smallest.finish();
}

/** The keys of the documents that one scan leads to. An index gives them without a document being read. */
async function* keysOf({ snapshot, collection, operation }: Search, { spans }: IndexScan, index: Index | undefined) {
  for (const whole of spans) {
    for (let span: Span | undefined = whole; span; ) {
      await operation.pause();
      const scan: Scan = { span, reverse: false, rowsMax: ENTRIES_PER_SCAN };
      const { rows, rest } = await (index
        ? snapshot.scanEntries(collection, index, scan)
        : snapshot.scan(collection, undefined, scan));
      yield rows.map((row) => ('id' in row ? row.id : row.value));
      span = rest;
    }
  }
}

/** Keeps the smallest of the keys that it is given, each once. */
class SmallestKeys {
  #keys: Key[] = [];
  /** Set once some have been dropped. No key above it can be among the smallest. */
  #ceiling: Key | undefined;

  add(key: Key): void {
    if (this.#ceiling !== undefined && key > this.#ceiling) return;
    if (this.#keys.push(key) >= 2 * KEYS_MAX) this.#trim();
  }

  finish(): Candidates {
    this.#trim();
    return { keys: this.#keys, areAll: this.#ceiling === undefined };
  }

  #trim(): void {
    this.#keys = this.#keys.sort().filter((key, at, keys) => key !== keys[at - 1]);
    if (this.#keys.length <= KEYS_MAX) return;
    this.#keys.length = KEYS_MAX;
    this.#ceiling = this.#keys.at(-1);
  }
}
