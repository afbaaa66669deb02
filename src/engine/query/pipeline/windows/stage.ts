import { compareValues } from '../../../base/bson/compare.js';
import { Doc } from '../../../base/bson/document.js';
import { isArray, type Value } from '../../../base/bson/value.js';
import { CommandError } from '../../../base/errors.js';
import { compacted } from '../../expression/bounds.js';
import { compileExpression } from '../../expression/compile.js';
import { parseFieldPath, withNested } from '../../expression/field-path.js';
import { expectDoc, readNamed } from '../../expression/operands.js';
import { compileAddFields } from '../../projection/stages.js';
import { compileSort, parseSort } from '../../sort.js';
import { Batcher, type Batches, HELD_DOCUMENT_BYTES, type StageCompiler, StageReservation } from '../batches.js';
import { inOrder } from '../order.js';
import { compileWindowFunction } from './functions.js';

export const IDL_FAILURES = { notObject: 'FailedToParse', unknown: 'IDLUnknownField' } as const;

/** Sorts by partition, and holds one partition at a time. */
export const compileSetWindowFields: StageCompiler = (argument, { env, sources, operation }) => {
  const spec = readNamed(argument, '$setWindowFields', {
    ...IDL_FAILURES,
    required: { output: 'IDLFailedToParse' },
    optional: ['partitionBy', 'sortBy'],
  });
  const sortBy = expectDoc(spec.sortBy ?? Doc.EMPTY, 'TypeMismatch', "the 'sortBy' of $setWindowFields");
  const sort = compileSort(sortBy, env);
  const { fields } = expectDoc(spec.output, 'TypeMismatch', "the 'output' of $setWindowFields");
  const outputs = fields.map(([name, field]) => ({
    path: parseFieldPath(name),
    compute: compileWindowFunction(field, { env, sort, order: parseSort(sortBy) }),
  }));
  // Refuses paths that collide.
  compileAddFields(Doc.of(fields.map(([name]) => [name, null])), env);
  const readPartition = compileExpression(spec.partitionBy ?? null, env);
  const partitionOf = (doc: Doc): Value => {
    const key = readPartition(doc) ?? null;
    if (isArray(key)) {
      throw new CommandError('TypeMismatch', "the 'partitionBy' of $setWindowFields cannot give an array");
    }
    return key;
  };
  const order = {
    keyOf: (doc: Doc) => ({ partition: partitionOf(doc), key: sort.keyOf(doc) }),
    compare: (left: { partition: Value; key: readonly Value[] }, right: typeof left) =>
      compareValues(left.partition, right.partition, env.collation) || sort.compare(left.key, right.key),
  };

  async function* partitionsOf(sorted: Batches): AsyncGenerator<readonly Doc[]> {
    using holding = new StageReservation('One partition of $setWindowFields');
    let current: { key: Value; docs: Doc[] } | undefined;
    for await (const batch of sorted) {
      for (const doc of batch) {
        if (operation.mustPause) await operation.pause();
        const key = partitionOf(doc);
        if (!current || compareValues(current.key, key, env.collation) !== 0) {
          if (current) yield current.docs;
          current = { key, docs: [] };
          holding.release();
        }
        holding.add(doc.byteLength + HELD_DOCUMENT_BYTES);
        current.docs.push(compacted(doc));
      }
    }
    if (current) yield current.docs;
  }

  return async function* (input) {
    const batcher = new Batcher();
    for await (const partition of partitionsOf(inOrder(input, '$setWindowFields', order, sources))) {
      const running = outputs.map(({ path, compute }) => ({ path, results: compute(partition) }));
      for (const doc of partition) {
        let result = doc;
        for (const { path, results } of running) {
          let step: IteratorResult<Value | undefined>;
          do {
            if (operation.mustPause) await operation.pause();
            step = results.next();
          } while (step.value === undefined && !step.done);
          result = withNested(result, path, step.value as Value);
        }
        if (batcher.add(result)) yield* batcher.take();
      }
    }
    yield* batcher.take();
  };
};
