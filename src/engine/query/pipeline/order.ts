import type { Doc } from '../../bson/document.js';
import type { Value } from '../../bson/value.js';
import type { Environment } from '../environment.js';
import { compileSort, type Sort } from '../sort.js';
import { type Batches, checkHeld, inBatches } from './batches.js';

/** Stable. With a limit it holds only about twice that many documents. */
export const sortBatches = (input: Batches, spec: Doc, env: Environment, limit = Number.POSITIVE_INFINITY): Batches =>
  sorted(input, compileSort(spec, env), limit);

async function* sorted(input: Batches, { keyOf, compare }: Sort, limit: number): Batches {
  let held: { key: readonly Value[]; document: Doc }[] = [];
  let bytes = 0;
  const best = () => held.sort((a, b) => compare(a.key, b.key)).slice(0, limit);
  for await (const batch of input) {
    for (const document of batch) {
      held.push({ key: keyOf(document), document });
      bytes += document.byteLength;
    }
    if (held.length > 2 * limit) {
      held = best();
      bytes = held.reduce((total, { document }) => total + document.byteLength, 0);
    }
    checkHeld(bytes, 'A sort');
  }
  yield* inBatches(best().map(({ document }) => document));
}

/** Stops reading as soon as it has enough. */
export async function* sliceBatches(input: Batches, skip: number, limit = Number.POSITIVE_INFINITY): Batches {
  let seen = 0;
  for await (const batch of input) {
    yield batch.slice(Math.max(0, skip - seen), skip + limit - seen);
    seen += batch.length;
    if (seen >= skip + limit) return;
  }
}
