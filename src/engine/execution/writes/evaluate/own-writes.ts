import type { Doc } from '../../../base/bson/document.js';
import type { Key } from '../../../base/bson/key.js';
import { byKey, countWhile } from '../../../base/structures/sorted.js';
import { keyAfter, type Scan, type Scanned } from '../../../storage/store/tables/versioned-table.js';
import type { Found } from '../../reads/reader.js';

export interface OwnDocument {
  readonly id: Key;
  readonly document: Doc | undefined;
  /** For each index of its collection, in order. Keys that the change did not need are made if a scan asks for them. */
  readonly indexKeys: readonly (readonly Key[] | (() => readonly Key[]))[];
}

export function keysAt({ indexKeys }: OwnDocument, place: number): readonly Key[] | undefined {
  const keys = indexKeys[place];
  return typeof keys === 'function' ? keys() : keys;
}

/** The entries of one index. Those of replaced documents stay until a scan meets them. */
interface Order {
  sorted: Found[];
  unsorted: Found[];
}

/** Up to here new entries are put in place one by one; beyond, one sort is cheaper. */
const INSERTIONS_MAX = 64;
const NO_PREFIX: readonly Key[] = [''];

/** What a write set has written to one collection, laid over its snapshot. A scan pays only for the rows it meets. */
export class OwnWrites {
  /** Most write sets are never read, so writes are filed only when one is. */
  readonly #unfiled: OwnDocument[] = [];
  #filed: Map<Key, OwnDocument> | undefined;
  /** By the index's place, -1 for `_id`. Each is built when it is first scanned. */
  #orders: Map<number, Order> | undefined;

  get(id: Key): OwnDocument | undefined {
    return this.#documents.get(id);
  }

  set(own: OwnDocument): void {
    this.#unfiled.push(own);
    if (this.#orders) for (const [place, order] of this.#orders) addEntries(order, place, own);
  }

  /** What the snapshot's answer to a scan becomes with these writes. */
  overlay(place: number, { span, reverse, rowsMax }: Scan, stored: Scanned<Found>): Scanned<Found> {
    let { rest } = stored;
    let from = reverse && rest ? rest.to : span.from;
    let to = !reverse && rest ? rest.from : span.to;
    const sorted = this.#sorted(place);
    let start = countWhile(sorted, ({ key }) => key < from);
    let end = countWhile(sorted, ({ key }) => key < to);
    if (end - start > rowsMax) {
      if (reverse) from = (sorted[end - rowsMax] as Found).key;
      else to = keyAfter((sorted[start + rowsMax - 1] as Found).key);
      rest = reverse ? { from: span.from, to: from } : { from: to, to: span.to };
      start = countWhile(sorted, ({ key }) => key < from);
      end = countWhile(sorted, ({ key }) => key < to);
    }

    const own = sorted.slice(start, end).filter(({ id, document }) => this.get(id)?.document === document);
    if (own.length < end - start) sorted.splice(start, end - start, ...own);
    const untouched = stored.rows.filter(({ key, id }) => key >= from && key < to && !this.#documents.has(id));
    const rows = untouched.concat(own).sort(byKey);
    return { rows: reverse ? rows.reverse() : rows, rest };
  }

  get #documents(): Map<Key, OwnDocument> {
    this.#filed ??= new Map();
    if (this.#unfiled.length > 0) for (const own of this.#unfiled.splice(0)) this.#filed.set(own.id, own);
    return this.#filed;
  }

  #sorted(place: number): Found[] {
    this.#orders ??= new Map();
    let order = this.#orders.get(place);
    if (!order) {
      order = { sorted: [], unsorted: [] };
      for (const own of this.#documents.values()) addEntries(order, place, own);
      this.#orders.set(place, order);
    }
    const { sorted, unsorted } = order;
    if (unsorted.length > INSERTIONS_MAX) order.sorted = sorted.concat(unsorted).sort(byKey);
    else for (const entry of unsorted) insertSorted(sorted, entry);
    order.unsorted = [];
    return order.sorted;
  }
}

function addEntries({ unsorted }: Order, place: number, own: OwnDocument): void {
  const { id, document } = own;
  if (document) for (const prefix of keysAt(own, place) ?? NO_PREFIX) unsorted.push({ key: prefix + id, id, document });
}

function insertSorted(entries: Found[], entry: Found): void {
  const at = countWhile(entries, ({ key }) => key < entry.key);
  entries.splice(at, Number(entries[at]?.key === entry.key), entry);
}
