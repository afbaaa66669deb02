import type { Collation } from '../../base/bson/collation.js';
import { Doc } from '../../base/bson/document.js';
import { encodeKey, type Key } from '../../base/bson/key.js';
import { PathWalker } from '../../base/bson/path-walker.js';
import type { Value } from '../../base/bson/value.js';
import { CommandError } from '../../base/errors.js';
import { DOCUMENT_BYTES_MAX } from '../../base/limits.js';
import { valuesAt } from '../expression/field-path.js';
import { Batcher, type Batches, StageReservation, type Workspace } from './batches.js';
import { inOrder } from './order.js';

/** What a key takes in a set besides its characters. */
const KEY_BYTES = 80;
const VALUES_PER_CLOCK_READING = 256;

const valueIn = (holder: Doc) => holder.get('value') as Value;

/** The values at a path in any of the documents, each once and in ascending order. */
export async function distinctValues(
  documents: Batches,
  path: readonly string[],
  collation: Collation | undefined,
  workspace: Workspace,
): Promise<Value[]> {
  const keyOf = (value: Value) => encodeKey(value, false, collation);

  const walker = new PathWalker(path);

  function valuesIn(batch: readonly Doc[]): Value[] {
    const values: Value[] = [];
    for (const document of batch) {
      for (const value of valuesAt(walker.walk(document), path, walker.depth)) values.push(value);
    }
    return values;
  }

  /** Each new value in a document of its own, which is what a sort takes. */
  async function* holders(): Batches {
    using holding = new StageReservation('distinct');
    const seen = new Set<Key>();
    const batcher = new Batcher();
    let [count, bytes] = [0, 0];
    for await (const batch of documents) {
      for (const value of valuesIn(batch)) {
        if (++count % VALUES_PER_CLOCK_READING === 0) await workspace.operation.pause();
        const key = keyOf(value);
        if (seen.has(key)) continue;
        seen.add(key);
        holding.add(KEY_BYTES + key.length);
        const holder = Doc.from({ value }).detach();
        bytes += holder.byteLength;
        if (bytes > DOCUMENT_BYTES_MAX) throw new CommandError(17217, 'distinct too big, 16mb cap');
        if (batcher.add(holder)) yield* batcher.take();
      }
      yield* batcher.take();
    }
  }

  const order = {
    keyOf: (holder: Doc) => keyOf(valueIn(holder)),
    compare: (left: Key, right: Key) => Number(left > right) - Number(left < right),
  };
  const values: Value[] = [];
  for await (const batch of inOrder(holders(), 'distinct', order, workspace)) values.push(...batch.map(valueIn));
  return values;
}
