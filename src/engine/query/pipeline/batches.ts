import type { Doc } from '../../bson/document.js';
import { CommandError } from '../../errors.js';
import { BLOCKING_STAGE_BYTES_MAX } from '../../limits.js';

export type Batches = AsyncIterable<readonly Doc[]>;

const BATCH_DOCUMENTS_MAX = 1024;

export async function* mapBatches<T>(
  input: AsyncIterable<readonly T[]>,
  convert: (item: T) => Doc | undefined,
): Batches {
  for await (const batch of input)
    yield batch.map((item) => convert(item)).filter((document) => document !== undefined);
}

/** Cuts a long list up, so that the stages after it can pause. */
export function* inBatches(documents: Iterable<Doc>): Generator<Doc[]> {
  let batch: Doc[] = [];
  for (const document of documents) {
    if (batch.push(document) < BATCH_DOCUMENTS_MAX) continue;
    yield batch;
    batch = [];
  }
  yield batch;
}

export function checkHeld(bytes: number, stage: string): number {
  if (bytes <= BLOCKING_STAGE_BYTES_MAX) return bytes;
  throw new CommandError(
    'QueryExceededMemoryLimitNoDiskUseAllowed',
    `${stage} needs more than ${BLOCKING_STAGE_BYTES_MAX} bytes of memory, and Tesela does not spill to disk`,
  );
}
