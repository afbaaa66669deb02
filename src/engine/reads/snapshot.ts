import { Doc } from '../bson/document.js';
import { KEY_END, type Key, type Span } from '../bson/key.js';
import { type ClusterTime, describeTime } from '../cluster-time.js';
import type { Core } from '../core.js';
import { CommandError } from '../errors.js';
import type { Namespace } from '../namespace.js';
import type { Collection, Index } from '../state/collection.js';
import type { Row, Scan, Scanned } from '../store/versioned-table.js';
import type { Found, Reader } from './reader.js';

/** This node's replica, as of one applied time. */
export class Snapshot implements Reader {
  #time: ClusterTime;
  readonly #isPinned: boolean;

  /** Without a time it reads the present, and moves up to the present again if it outlives the window. */
  constructor(
    private readonly core: Core,
    time?: ClusterTime,
  ) {
    this.#time = time ?? core.replica.time;
    this.#isPinned = time !== undefined;
  }

  get time(): ClusterTime {
    return this.#time;
  }

  collection(namespace: Namespace): Collection | undefined {
    return this.core.state.catalog.at(namespace, this.#readableTime());
  }

  /** Every collection and view, in no order. */
  collections(): Collection[] {
    return this.core.state.catalog.listAt(this.#readableTime());
  }

  arrayFields({ space }: Index): number {
    return this.core.state.catalog.multikey.get(space) ?? 0;
  }

  async holdsMoreThan(count: number, collection: Collection, index: Index | undefined, span: Span): Promise<boolean> {
    const { documents, entries } = this.core.replica.store;
    return (index ? entries : documents).keyAt((index ?? collection).space, span, count) !== undefined;
  }

  async fetch(collection: Collection, ids: readonly Key[]): Promise<(Doc | undefined)[]> {
    const time = this.#readableTime(collection);
    const values = this.core.replica.store.documents.getMany(collection.space, ids, time);
    return values.map((value) => value && Doc.read(value));
  }

  async scan(collection: Collection, index: Index | undefined, scan: Scan): Promise<Scanned<Found>> {
    if (!index) {
      const { rows, rest } = this.core.replica.store.documents.scan(
        collection.space,
        scan,
        this.#readableTime(collection),
      );
      return { rows: rows.map(({ key, value }) => ({ key, id: key, document: Doc.read(value) })), rest };
    }
    const { rows, rest } = this.scanEntries(collection, index, scan);
    const documents = await this.fetch(
      collection,
      rows.map(({ value }) => value),
    );
    const found = rows
      .slice(0, documents.length)
      .map(({ key, value }, at) => ({ key, id: value, document: documents[at] }))
      // A new release of ICU may fold a rare string in a new way, and so leave its old entry behind.
      .filter((row): row is Found => row.document !== undefined);
    const unread = rows[documents.length];
    if (!unread) return { rows: found, rest };
    const { from, to } = scan.span;
    return { rows: found, rest: scan.reverse ? { from, to: unread.key + KEY_END } : { from: unread.key, to } };
  }

  /** Without reading a document. Some may be of newer ones, and there are none if any is very long. */
  async scanKeys(collection: Collection, span: Span, keysMax: number): Promise<Scanned<Key> | undefined> {
    return this.core.replica.store.documents.scanKeys(collection.space, span, keysMax, this.#readableTime(collection));
  }

  /** An index's entries, each leading to its document's key. */
  scanEntries(collection: Collection, index: Index, scan: Scan): Scanned<Row<Key>> {
    return this.core.replica.store.entries.scan(index.space, scan, this.#readableTime(collection, index));
  }

  #readableTime(collection?: Collection, index?: Index): ClusterTime {
    const { replica, state } = this.core;
    this.core.checkServing();
    if (this.#time >= replica.snapshotFloor) return this.#time;
    if (this.#isPinned) {
      const oldest = describeTime(replica.snapshotFloor);
      throw new CommandError('SnapshotTooOld', `The snapshot is older than the oldest that is kept, ${oldest}`);
    }
    const present = collection && state.catalog.get(collection.namespace);
    if (
      present?.space !== collection?.space ||
      (index && present?.index(index.definition.name)?.space !== index.space)
    ) {
      throw new CommandError(
        'QueryPlanKilled',
        'The collection or index that was being read has been dropped or renamed',
      );
    }
    this.#time = replica.time;
    return this.#time;
  }
}
