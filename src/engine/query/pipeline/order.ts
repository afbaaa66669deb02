import type { Doc } from '../../base/bson/document.js';
import type { Environment } from '../environment.js';
import { compacted } from '../expression/bounds.js';
import { compileSort } from '../sort.js';
import { type Batches, batchesOf, StageReservation, type Workspace } from './batches.js';
import { type Order, Sorter } from './sorter.js';

/** Stable. With a small limit it holds at most twice that many documents. */
export const sortBatches = (
  input: Batches,
  spec: Doc,
  env: Environment,
  workspace: Workspace,
  limit?: number,
): Batches => {
  const sorted = inOrder(input, '$sort', compileSort(spec, env), workspace, limit);
  return limit === undefined ? sorted : sliceBatches(sorted, 0, limit);
};

export async function* inOrder<Key>(
  input: Batches,
  stage: string,
  order: Order<Key>,
  workspace: Workspace,
  limit?: number,
): Batches {
  const sorter = new Sorter(stage, order, workspace, limit);
  try {
    for await (const batch of input) await sorter.add(batch);
    for await (const entries of sorter.sorted()) yield entries.map(({ doc }) => doc);
  } finally {
    sorter.close();
  }
}

/** A shuffle that keeps only its first places. */
export async function* sampleBatches(input: Batches, size: number): Batches {
  using holding = new StageReservation('$sample');
  const chosen: Doc[] = [];
  let seen = 0;
  for await (const batch of input) {
    for (const doc of batch) {
      const place = Math.floor(Math.random() * ++seen);
      if (place >= size) continue;
      const displaced = chosen[place];
      chosen[place] = compacted(doc);
      if (displaced && seen <= size) chosen.push(displaced);
      holding.add(doc.byteLength - (displaced && seen > size ? displaced.byteLength : 0));
    }
  }
  yield* batchesOf(chosen);
}

/** Stops reading as soon as it has enough. */
export async function* sliceBatches(input: Batches, skip: number, limit = Infinity): Batches {
  const end = skip + limit;
  let seen = 0;
  for await (const batch of input) {
    const wanted = batch.slice(Math.max(0, skip - seen), end - seen);
    seen += batch.length;
    if (wanted.length > 0) yield wanted;
    if (seen >= end) return;
  }
}
