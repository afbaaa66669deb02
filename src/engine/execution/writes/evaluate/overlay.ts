import type { Doc } from '../../../base/bson/document.js';
import type { Key, Span } from '../../../base/bson/key.js';
import type { Namespace } from '../../../base/namespace.js';
import type { ClusterTime } from '../../../base/time/cluster-time.js';
import type { ReadCore } from '../../../cluster/core.js';
import type { Collection, Index } from '../../../storage/state/collection.js';
import type { Scan } from '../../../storage/store/tables/versioned-table.js';
import type { Matched, Reader, Where } from '../../reads/reader.js';
import { Snapshot } from '../../reads/snapshot.js';
import type { WriteSet } from './write-set.js';

/** Reads the snapshot of a write set with its changes on top. Its searches, and a transaction's queries, use it. */
export class Overlay implements Reader {
  readonly #snapshot: Snapshot;

  constructor(
    core: ReadCore,
    private readonly writeSet: WriteSet,
  ) {
    this.#snapshot = new Snapshot(core, writeSet.view.time);
  }

  get time(): ClusterTime {
    return this.#snapshot.time;
  }

  collection(namespace: Namespace): Collection | undefined {
    this.writeSet.view.checkReadable();
    return this.writeSet.collection(namespace);
  }

  arrayFields(index: Index): number {
    return this.writeSet.arrayFields(index);
  }

  holdsMoreThan(count: number, collection: Collection, index: Index | undefined, span: Span): Promise<boolean> {
    return this.#snapshot.holdsMoreThan(count, collection, index, span);
  }

  async fetch(collection: Collection, ids: readonly Key[]): Promise<(Doc | undefined)[]> {
    const stored = await this.#snapshot.fetch(collection, ids);
    const own = this.writeSet.ownWrites.get(collection.namespace);
    return stored.map((document, at) => (own?.get(ids[at] as Key) ?? { document }).document);
  }

  async scan(collection: Collection, index: Index | undefined, scan: Scan, where?: Where): Promise<Matched> {
    const stored = await this.#snapshot.scan(collection, index, scan, where);
    const own = this.writeSet.ownWrites.get(collection.namespace);
    return own ? own.overlay(index ? collection.indexes.indexOf(index) : -1, scan, stored) : stored;
  }
}
