import { Doc } from '../../../base/bson/document.js';
import { KEY_END, type Key, type Span } from '../../../base/bson/key.js';
import { spanHolding } from '../../../base/keys/spans.js';
import type { Namespace } from '../../../base/namespace.js';
import type { ClusterTime } from '../../../base/time/cluster-time.js';
import type { LocalCore } from '../../../cluster/core.js';
import { snapshotTooOld } from '../../../cluster/replica-read.js';
import type { Collection, Index } from '../../../storage/state/collection.js';
import type { GuardedKey } from '../intents.js';

export const NOT_FETCHED = Symbol('not fetched');

/** The documents that have one key of a unique index. */
export interface Holders {
  readonly ids: readonly Key[];
  /** The entries of the key that have yet to be read, if there may be any. */
  readonly rest: Span | undefined;
}

/** A document as a search saw it. */
export interface Sighting {
  readonly document: Doc;
  readonly time: ClusterTime;
}

/** The entries of an index that begin with one key. */
export const entriesOf = (key: Key): Span => ({ from: key, to: key + KEY_END });

/**
 * The applied data as of one time, read without waiting: from this node's store where that holds it, and otherwise
 * from what has been fetched.
 */
export class View {
  /** The latest documents that were fetched, by the names of their guarded keys. */
  fetchedDocuments: ReadonlyMap<string, Doc | undefined> | undefined;
  /** What has been fetched for the change that is being checked, by the same names. */
  fetchedHolders: Map<string, Holders> | undefined;

  constructor(
    private readonly core: Pick<LocalCore, 'replica' | 'state' | 'checkServing'>,
    readonly time: ClusterTime,
  ) {}

  /** To be called after every wait, since old versions do not last. */
  checkReadable(): void {
    this.core.checkServing();
    const { snapshotFloor } = this.core.replica;
    if (this.time < snapshotFloor) throw snapshotTooOld(snapshotFloor);
  }

  collection(namespace: Namespace): Collection | undefined {
    return this.core.state.catalog.at(namespace, this.time);
  }

  /** A bit for each field of the index that is known to have held an array. */
  arrayFields({ space }: Index): number {
    return this.core.state.catalog.multikey.get(space) ?? 0;
  }

  /** From when history could work out the pre-image of a large document's next update. */
  imageBaseFor(collection: Collection, id: Key): ClusterTime {
    return this.core.replica.history.imageBases.baseFor(collection, id);
  }

  /** @param sighting Saves reading the document again, if it has not been written since. */
  document({ name, hash, collection, key }: GuardedKey, sighting?: Sighting): Doc | undefined | typeof NOT_FETCHED {
    const { replica, state } = this.core;
    if (sighting && (sighting.time === this.time || state.recentWrites.isUnwrittenSince(hash, sighting.time))) {
      return sighting.document;
    }
    const holding = spanHolding(replica.store.holdings.of(collection.space), key);
    if (holding && holding.since <= this.time) {
      const bytes = replica.store.documents.get(collection.space, key, this.time);
      return bytes && Doc.read(bytes);
    }
    return this.fetchedDocuments?.has(name) ? this.fetchedDocuments.get(name) : NOT_FETCHED;
  }

  /** Some or all of them, or nothing if they have to be fetched. */
  holders(guarded: GuardedKey): Holders | undefined {
    const { name, collection, index, key } = guarded;
    const { holdings, entries } = this.core.replica.store;
    const fetched = this.fetchedHolders?.get(name);
    if (fetched || !holdings.isWhole(collection.space, this.time)) return fetched;
    const scan = { span: entriesOf(key), reverse: false, rowsMax: 2 };
    const { rows, rest } = entries.scan((index as Index).space, scan, this.time);
    return { ids: rows.map(({ value }) => value), rest };
  }
}
