import { CHUNK_CHANGES_MAX } from '../../../base/limits.js';
import type { Namespace } from '../../../base/namespace.js';
import { shareRuns } from '../../../base/time/share-runs.js';
import type { WriteCore } from '../../../cluster/core.js';
import { EVERY_ARRIVAL } from '../../../query/indexes/arrival.js';
import { isApplied } from '../../../storage/journal/record.js';
import type { Collection } from '../../../storage/state/collection.js';
import { firstRows } from '../../reads/reader.js';
import { Snapshot } from '../../reads/snapshot.js';
import { deletion } from '../evaluate/change.js';
import { View } from '../evaluate/view.js';
import { WriteSet } from '../evaluate/write-set.js';

/** Deletes the oldest documents of capped collections until they are within their bounds. The newest always stays. */
export class Evictor {
  /** Writers share a collection's eviction, where each would void the others' commits. */
  readonly #evictions = new WeakMap<Collection, () => Promise<void>>();

  constructor(private readonly core: WriteCore) {}

  async evictOverflow(namespace: Namespace): Promise<void> {
    const collection = this.#overflowOf(namespace)?.collection;
    if (!collection) return;
    const evict = this.#evictions.get(collection) ?? shareRuns(() => this.#evict(namespace));
    this.#evictions.set(collection, evict);
    await evict();
  }

  #overflowOf(namespace: Namespace) {
    const { catalog, ranges } = this.core.state;
    const collection = catalog.get(namespace);
    if (!collection?.cap || collection.pausesDeletes) return undefined;
    const { bytesMax, documentsMax, order } = collection.cap;
    const { documents, bytes } = ranges.totals(collection.space);
    if (documents <= 1 || (documents <= documentsMax && bytes <= bytesMax)) return undefined;
    const [extraDocuments, extraBytes] = [documents - documentsMax, bytes - bytesMax];
    const guess = Math.max(extraDocuments, Math.ceil((extraBytes * documents) / bytes));
    const rowsMax = Math.min(2 * guess, CHUNK_CHANGES_MAX, documents - 1);
    return { collection, order, rowsMax, extraDocuments, extraBytes };
  }

  async #evict(namespace: Namespace): Promise<void> {
    const { core } = this;
    const origin = core.origins.next('capped');
    for (let overflow = this.#overflowOf(namespace); overflow; overflow = this.#overflowOf(namespace)) {
      const { collection, order, rowsMax } = overflow;
      let { extraDocuments, extraBytes } = overflow;
      const { time } = core.replica;
      const scan = { span: EVERY_ARRIVAL, reverse: false, rowsMax };
      const writeSet = new WriteSet(new View(core, time));
      for (const { id, document } of await firstRows(new Snapshot(core, time), collection, order, scan)) {
        if (extraDocuments <= 0 && extraBytes <= 0) break;
        writeSet.add(deletion(collection, id, document));
        extraDocuments--;
        extraBytes -= document.byteLength;
      }
      const verdict = await core.writer.commit(writeSet.toCommit(undefined, origin), time).promise;
      if (isApplied(verdict) && extraDocuments <= 0 && extraBytes <= 0) return;
    }
  }
}
