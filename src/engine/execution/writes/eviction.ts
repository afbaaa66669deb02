import { CHUNK_CHANGES_MAX } from '../../base/limits.js';
import type { Namespace } from '../../base/namespace.js';
import type { Core } from '../../cluster/core.js';
import { EVERY_ARRIVAL } from '../../query/indexes/arrival.js';
import { isApplied } from '../../storage/journal/record.js';
import { firstRows } from '../reads/reader.js';
import { Draft } from './draft.js';

/** The trimming that each node has under way. Writers share it, where each would void the others' commits. */
const underWay = new WeakMap<Core, Map<Namespace, Promise<void>>>();

/** Deletes the oldest documents of a capped collection until it is within its bounds. The newest always stays. */
export function evictOverflow(core: Core, namespace: Namespace): Promise<void> {
  const evictions = underWay.get(core) ?? new Map<Namespace, Promise<void>>();
  underWay.set(core, evictions);
  if (!overflowOf(core, namespace)) return Promise.resolve();
  const running = evictions.get(namespace);
  // One that began earlier may not have seen this caller's documents. The next does, and is shared too.
  const next = () => evictions.get(namespace) ?? start();
  const start = (): Promise<void> => {
    const eviction = evict(core, namespace).finally(() => evictions.delete(namespace));
    evictions.set(namespace, eviction);
    return eviction;
  };
  return running ? running.then(next) : start();
}

function overflowOf({ state }: Core, namespace: Namespace) {
  const collection = state.catalog.get(namespace);
  if (!collection?.cap) return undefined;
  const { bytesMax, documentsMax, order } = collection.cap;
  const { documents, bytes } = state.ranges.totals(collection.space);
  if (documents <= 1 || (documents <= documentsMax && bytes <= bytesMax)) return undefined;
  return { collection, order, documents, extraDocuments: documents - documentsMax, extraBytes: bytes - bytesMax };
}

async function evict(core: Core, namespace: Namespace): Promise<void> {
  for (let isDone = false; !isDone; ) {
    const overflow = overflowOf(core, namespace);
    if (!overflow) return;
    const { collection, order, documents } = overflow;
    let { extraDocuments, extraBytes } = overflow;
    const draft = new Draft(core, core.replica.time);
    const guess = Math.max(
      extraDocuments,
      Math.ceil((extraBytes * documents) / (extraBytes + (collection.cap?.bytesMax ?? 0))),
    );
    const rowsMax = Math.min(2 * guess, CHUNK_CHANGES_MAX, documents - 1);
    const rows = await firstRows(draft, collection, order, { span: EVERY_ARRIVAL, reverse: false, rowsMax });
    for (const { id, document } of rows) {
      if (extraDocuments <= 0 && extraBytes <= 0) break;
      draft.delete(collection, id, document);
      extraDocuments--;
      extraBytes -= document.byteLength;
    }
    const verdict = await core.writer.commit(draft.toCommit(undefined), draft.time).promise;
    isDone = isApplied(verdict) && extraDocuments <= 0 && extraBytes <= 0;
  }
}
