import type { Doc } from '../../bson/document.js';
import type { Value } from '../../bson/value.js';
import type { Environment } from '../environment.js';
import { compacted } from '../expression/bounds.js';
import { compileSort } from '../sort.js';
import { type Batches, batchesOf, Holding } from './batches.js';

/** What an entry takes beside its document's bytes. */
const ENTRY_BYTES = 200;

/** Stable. With a limit it holds at most twice that many documents. */
export function sortBatches(input: Batches, spec: Doc, env: Environment, limit = Infinity): Batches {
  const { keyOf, compare } = compileSort(spec, env);
  return firstInOrder(input, '$sort', keyOf, compare, limit);
}

/** A random choice is the first few in a random order. */
export const sampleBatches = (input: Batches, size: number): Batches =>
  firstInOrder(input, '$sample', Math.random, (left, right) => left - right, size);

async function* firstInOrder<Key extends number | readonly Value[]>(
  input: Batches,
  stage: string,
  keyOf: (doc: Doc) => Key,
  compare: (left: Key, right: Key) => number,
  limit: number,
): Batches {
  const holding = new Holding(stage);
  const entries: { key: Key; doc: Doc }[] = [];
  /** The last of those that are wanted so far. Nothing that sorts with or after it can be. */
  let cutoff: Key | undefined;
  const trim = () => {
    entries.sort((left, right) => compare(left.key, right.key));
    for (const { doc } of entries.splice(limit)) holding.add(-(doc.byteLength + ENTRY_BYTES));
    cutoff = entries[limit - 1]?.key;
  };
  for await (const batch of input) {
    for (const doc of batch.map(compacted)) {
      const key = keyOf(doc);
      if (cutoff !== undefined && compare(key, cutoff) >= 0) continue;
      holding.add(doc.byteLength + ENTRY_BYTES);
      if (entries.push({ key, doc }) > 2 * limit) trim();
    }
  }
  trim();
  yield* batchesOf(entries.map((entry) => entry.doc));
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
