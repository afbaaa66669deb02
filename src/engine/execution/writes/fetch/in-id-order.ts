import { KEY_END, type Key } from '../../../base/bson/key.js';
import { SORT_MEMORY_BYTES_MAX } from '../../../base/limits.js';
import { isCrowdingQueries, MEMORY } from '../../../base/memory.js';
import { Reservation } from '../../../base/structures/memory-pool.js';
import { countWhile } from '../../../base/structures/sorted.js';
import type { Operation } from '../../../base/time/operation.js';
import type { Candidate } from '../evaluate/candidates.js';
import type { Target } from '../evaluate/target.js';

/** One sort of this many ids takes a few milliseconds. */
const BUCKET_IDS_MAX = 4096;
const ID_OVERHEAD_BYTES = 40;

/**
 * The matches of a write to many documents, in `_id` order, so that the last `_id` that it has committed says how far
 * it has got. A search that finds them in another order gathers their ids first, and in several passes if memory is short.
 */
export async function* inIdOrder({ selector }: Target, operation: Operation): AsyncGenerator<readonly Candidate[]> {
  await selector.settle();
  const [scan, ...others] = selector.plans[0]?.scans ?? [];
  if (scan && !scan.index && !scan.reverse && others.length === 0) return yield* selector.batches(operation);

  for (let from = ''; from < KEY_END; ) {
    const ids = new SortedIds(from);
    try {
      for await (const batch of selector.batches(operation)) for (const { id } of batch) ids.add(id);
      for (const bucket of ids.buckets) yield bucket.ids.sort().map((id) => ({ id }));
    } finally {
      ids.memory.release();
    }
    from = ids.to;
  }
}

interface Bucket {
  /** Its ids are at or above this, and below the next bucket's. They are in no order. */
  readonly from: Key;
  readonly ids: Key[];
}

/** The ids of a span, in buckets that are each quick to sort. The span shrinks when they take too much memory. */
class SortedIds {
  readonly buckets: Bucket[];
  readonly memory = new Reservation(MEMORY.queries);
  to = KEY_END;

  constructor(from: Key) {
    this.buckets = [{ from, ids: [] }];
  }

  add(id: Key): void {
    const { buckets, memory } = this;
    const at = countWhile(buckets, ({ from }) => from <= id) - 1;
    const ids = buckets[at]?.ids;
    if (!ids || id >= this.to) return;
    // The id may be a slice of a much longer string, which a copy does not keep alive.
    ids.push(structuredClone(id));
    memory.add(ID_OVERHEAD_BYTES + id.length);
    if (ids.length >= BUCKET_IDS_MAX) {
      const upper = ids.sort().splice(BUCKET_IDS_MAX / 2);
      buckets.splice(at + 1, 0, { from: upper[0] as Key, ids: upper });
    }
    if (buckets.length > 1 && (memory.bytes > SORT_MEMORY_BYTES_MAX || isCrowdingQueries(memory.bytes))) {
      const dropped = buckets.pop() as Bucket;
      for (const { length } of dropped.ids) memory.add(-ID_OVERHEAD_BYTES - length);
      this.to = dropped.from;
    }
  }
}
