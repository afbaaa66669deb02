import type { Key } from '../../../base/bson/key.js';
import { countWhile } from '../../../base/structures/sorted.js';
import type { Operation } from '../../../base/time/operation.js';
import { compileSort } from '../../../query/sort.js';
import type { Candidate } from '../evaluate/candidates.js';
import type { Target } from '../evaluate/target.js';

/** The workers of a queue all find the same first match, and all but one of them need a later one. */
const MATCHES_PER_PASS = 256;

/** The matches of a write to one document, in the order of its sort. Without an index, each pass finds the next few. */
export async function* inSortOrder(
  { selector, statement: { sort }, environment }: Target,
  operation: Operation,
): AsyncGenerator<readonly Candidate[]> {
  await selector.settle();
  if (!sort || selector.isSorted) return yield* selector.batches(operation);
  const { keyOf, compare } = compileSort(sort, environment);
  for (const offered = new Set<Key>(); ; ) {
    const best: { id: Key; key: ReturnType<typeof keyOf> }[] = [];
    for await (const batch of selector.batches(operation)) {
      for (const { id, document } of batch) {
        const key = keyOf(selector.annotate(document));
        const last = best[MATCHES_PER_PASS - 1];
        if (offered.has(id) || (last && compare(key, last.key) >= 0)) continue;
        const rank = countWhile(best, (other) => compare(other.key, key) <= 0);
        best.splice(rank, 0, { id, key });
        if (last) best.pop();
      }
    }
    for (const { id } of best) offered.add(id);
    yield best.map(({ id }) => ({ id }));
    if (best.length < MATCHES_PER_PASS) return;
  }
}
