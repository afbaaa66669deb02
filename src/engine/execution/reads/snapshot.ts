import { Doc } from '../../base/bson/document.js';
import type { Key, Span } from '../../base/bson/key.js';
import { CommandError } from '../../base/errors.js';
import type { Namespace } from '../../base/namespace.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import type { ReadCore } from '../../cluster/core.js';
import { isTooOld, snapshotTooOld } from '../../cluster/replica-read.js';
import { rangeAt } from '../../cluster/subjects.js';
import type { Collection, Index } from '../../storage/state/collection.js';
import type { Row, Scanned } from '../../storage/store/tables/scan.js';
import { HOLDS_MORE } from './held.js';
import type { Matched, PlannedScan, Reader, Seen, Where } from './reader.js';
import { RemoteReader } from './remote-reader.js';
import { followEntries, keepMatches, readDocuments, readEntries, readPage, type Unfiltered } from './stored.js';

/** The cluster's data as of one applied time, from this node's store or from those that hold it. */
export class Snapshot implements Reader {
  #time: ClusterTime;
  readonly #isPinned: boolean;

  /** Without a time it reads the present, and moves up to the present again if its versions are no longer kept. */
  constructor(
    private readonly core: ReadCore,
    time?: ClusterTime,
  ) {
    this.#time = time ?? core.replica.time;
    this.#isPinned = time !== undefined;
  }

  get time(): ClusterTime {
    return this.#time;
  }

  collection(namespace: Namespace): Collection | undefined {
    this.#checkReadable();
    return this.core.state.catalog.at(namespace, this.#time);
  }

  collections(): Collection[] {
    this.#checkReadable();
    return this.core.state.catalog.listAt(this.#time);
  }

  arrayFields({ space }: Index): number {
    return this.core.state.catalog.multikey.get(space) ?? 0;
  }

  holdsMoreThan(count: number, collection: Collection, index: Index | undefined, span: Span): Promise<boolean> {
    if (index && !this.#isHere(collection, index)) {
      return this.#elsewhere(collection, index, (remote) => remote.holdsMoreEntries(index.space, span, count));
    }
    const { space } = collection;
    const request = { space, time: this.#time, index: index?.space, span, count };
    return HOLDS_MORE.ask(this.core, request, rangeAt(this.core, space, index ? '' : span.from));
  }

  async fetch(collection: Collection, ids: readonly Key[]): Promise<(Doc | undefined)[]> {
    if (this.#isHere(collection)) return readDocuments(this.core.replica.store, collection.space, ids, this.#time);
    return this.#elsewhere(collection, undefined, (remote) => remote.fetch(ids));
  }

  /** Gives a promise only if another node must be asked. */
  get(collection: Collection, id: Key): Doc | undefined | Promise<Doc | undefined> {
    if (!this.#isHere(collection)) return this.fetch(collection, [id]).then(([document]) => document);
    const bytes = this.core.replica.store.documents.get(collection.space, id, this.#time);
    return bytes && Doc.read(bytes);
  }

  async scan(collection: Collection, index: Index | undefined, scan: PlannedScan, where?: Where): Promise<Matched> {
    const page = this.#read(collection, index, scan, where);
    // A page from this node's store is filtered at once, while it is still in the processor's cache.
    return await keepMatches(page instanceof Promise ? await page : page, scan.reverse, where);
  }

  /**
   * The next keys of a span, without reading their documents. Some may have no document in this snapshot.
   * Undefined if a key is very long, or if this node does not hold the whole collection.
   */
  async scanKeys(collection: Collection, span: Span, keysMax: number): Promise<Scanned<Key> | undefined> {
    if (!this.#isHere(collection)) return undefined;
    return this.core.replica.store.documents.scanKeys(collection.space, span, keysMax, this.#time);
  }

  /** An index's entries, each leading to its document's key. */
  async scanEntries(collection: Collection, index: Index, scan: PlannedScan): Promise<Scanned<Row<Key>>> {
    if (this.#isHere(collection, index)) return readEntries(this.core.replica.store, index.space, scan, this.#time);
    return this.#elsewhere(collection, index, (remote) => remote.scanEntries(index.space, scan));
  }

  /** The next rows, from wherever they are. Another node may have tested them already. */
  #read(
    collection: Collection,
    index: Index | undefined,
    scan: PlannedScan,
    where: Where | undefined,
  ): Unfiltered | Promise<Unfiltered> {
    const { space } = collection;
    const { store } = this.core.replica;
    if (index && where?.seen) return this.#readUnseen(collection, index, scan, where.seen);
    if (!this.#isHere(collection, index)) {
      return this.#elsewhere(collection, index, (remote) =>
        index ? remote.scanIndex(index.space, scan, where) : remote.scan(scan, where),
      );
    }
    if (!index) return readPage(store, space, scan, this.#time);
    if (where?.isExact && where.isCounting) {
      const { rows, rest } = readEntries(store, index.space, scan, this.#time);
      return { rows: rows.map(({ key, value: id }) => ({ key, id, document: Doc.EMPTY, isMatch: true })), rest };
    }
    const { span, reverse, within } = scan;
    const rowsMax = Math.min(scan.rowsMax, store.documents.rowsPerPage(space));
    const entries = readEntries(store, index.space, { span, reverse, rowsMax, within }, this.#time);
    const ids = entries.rows.map(({ value }) => value);
    return followEntries(entries, readDocuments(store, space, ids, this.#time), scan);
  }

  /** Reads a document for the first entry that leads to it. Reading it for each element of its array would be quadratic. */
  async #readUnseen(collection: Collection, index: Index, scan: PlannedScan, seen: Seen): Promise<Unfiltered> {
    const entries = await this.scanEntries(collection, index, scan);
    const ids = new Set<Key>();
    const isNew = (id: Key) => !ids.has(id) && !seen.given.has(id) && !seen.rejected.has(id);
    const rows = entries.rows.filter(({ value: id }) => isNew(id) && ids.add(id));
    return followEntries({ rows, rest: entries.rest }, await this.fetch(collection, [...ids]), scan);
  }

  #isHere(collection: Collection, index?: Index): boolean {
    this.#checkReadable(collection, index);
    return this.core.replica.store.holdings.isWhole(collection.space, this.#time);
  }

  async #elsewhere<T>(collection: Collection, index: Index | undefined, read: (from: RemoteReader) => Promise<T>) {
    for (;;) {
      try {
        return await read(new RemoteReader(this.core, collection.space, this.#time));
      } catch (error) {
        if (this.#isPinned || !isTooOld(error)) throw error;
        this.#moveUp(collection, index);
      }
    }
  }

  #checkReadable(collection?: Collection, index?: Index): void {
    const { snapshotFloor } = this.core.replica;
    this.core.checkServing();
    if (this.#time >= snapshotFloor) return;
    if (this.#isPinned) throw snapshotTooOld(snapshotFloor);
    this.#moveUp(collection, index);
  }

  #moveUp(collection?: Collection, index?: Index): void {
    const { replica, state } = this.core;
    const present = collection && state.catalog.get(collection.namespace);
    if (
      present?.space !== collection?.space ||
      (index?.definition.name && present?.index(index.definition.name)?.space !== index.space)
    ) {
      throw new CommandError(
        'QueryPlanKilled',
        'The collection or index that was being read has been dropped or renamed',
      );
    }
    this.#time = replica.time;
  }
}
