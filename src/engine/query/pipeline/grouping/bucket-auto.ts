import { compareValues } from '../../../base/bson/compare.js';
import { Doc } from '../../../base/bson/document.js';
import { integer, type Value } from '../../../base/bson/value.js';
import { CommandError } from '../../../base/errors.js';
import { compileExpression } from '../../expression/compile.js';
import { expectDoc, expectInt32, expectString, readNamed } from '../../expression/operands.js';
import { Batcher, HELD_DOCUMENT_BYTES, type StageCompiler, StageReservation } from '../batches.js';
import { checkRoundable, rounderFor } from './granularity.js';
import { COUNT, isPathOrOperator } from './group.js';
import { compileGroupField } from './group-fields.js';
import { Group, rowOf, rowSorter } from './grouping.js';

const ORDERED_ACCUMULATORS = /^\$(first|last|push|mergeObjects)/;
const ROW_PLACE = '$place';

interface Bucket {
  readonly group: Group;
  /** Held back, if an accumulator must see them in the order in which they came. */
  readonly rows: Doc[];
  readonly min: Value;
  /** The greatest value in it, and how many it has. */
  last: Value;
  count: number;
  /** With a granularity, where it ends. That is settled once it has its share. */
  bound?: Value | undefined;
}

/** Sorts the documents and deals them out in equal shares. Equal values never part, so a bucket may take more. */
export const compileBucketAuto: StageCompiler = (argument, context) => {
  const { env } = context;
  const spec = readNamed(argument, '$bucketAuto', {
    notObject: 40240,
    unknown: 40245,
    required: { groupBy: 40246, buckets: 40246 },
    optional: ['output', 'granularity'],
  });
  if (!isPathOrOperator(spec.groupBy)) {
    throw new CommandError(40239, "the 'groupBy' of $bucketAuto must be a $-prefixed path or an expression");
  }
  const bucketsMax = expectInt32(spec.buckets, 40241, 40242, "the 'buckets' of $bucketAuto");
  if (bucketsMax <= 0) throw new CommandError(40243, "the 'buckets' of $bucketAuto must be above 0");
  const round =
    spec.granularity === undefined ? undefined : rounderFor(expectString(spec.granularity, 40261, "'granularity'"));
  const outputs = spec.output === undefined ? [] : expectDoc(spec.output, 40244, "the 'output' of $bucketAuto").fields;
  const fields = (outputs.length > 0 ? outputs : [COUNT]).map(([name, field]) => compileGroupField(name, field, env));
  const read = compileExpression(spec.groupBy, env);
  const compare = (left: Value, right: Value) => compareValues(left, right, env.collation);

  /** Where a bucket that has its share ends, unless the next value still belongs in it. */
  function endBefore(bucket: Bucket, next: Value): Value | undefined {
    if (compare(bucket.last, next) === 0) return undefined;
    if (!round) return next;
    bucket.bound ??= round(bucket.last, 'up');
    if (compare(next, bucket.bound) < 0) return undefined;
    return compare(bucket.bound, 0) === 0 ? round(next, 'down') : bucket.bound;
  }
  const needsOrder = outputs.some(([, field]) => ORDERED_ACCUMULATORS.test((field as Doc).fields[0]?.[0] ?? ''));
  function finish({ group, rows, min }: Bucket, max: Value): Doc {
    const placed = rows.map((row) => ({ row, place: row.get(ROW_PLACE) }));
    for (const { row } of placed.sort((left, right) => compareValues(left.place, right.place))) group.addRow(row);
    return group.finish(Doc.from({ min, max }));
  }

  return async function* (input) {
    using holding = new StageReservation('One bucket of $bucketAuto');
    const rows = rowSorter('$bucketAuto', context);
    try {
      for await (const batch of input) {
        for (const doc of batch) {
          await rows.add([rowOf(read(doc) ?? null, doc, fields).append([[ROW_PLACE, integer(rows.count)]])]);
        }
      }
      const share = Math.max(1, Math.round(rows.count / bucketsMax));
      const batcher = new Batcher();
      let bucket: Bucket | undefined;
      let opened = 0;
      for await (const entries of rows.sorted()) {
        for (const { key, doc } of entries) {
          if (round) checkRoundable(key);
          const end = bucket && bucket.count >= share && opened < bucketsMax ? endBefore(bucket, key) : undefined;
          if (bucket && end !== undefined && batcher.add(finish(bucket, end))) yield* batcher.take();
          if (!bucket || end !== undefined) {
            const min = end ?? round?.(key, 'down') ?? key;
            bucket = { group: new Group(null, fields), rows: [], min, last: key, count: 0 };
            holding.release();
            opened++;
          }
          if (needsOrder) bucket.rows.push(doc);
          holding.add(needsOrder ? doc.byteLength + HELD_DOCUMENT_BYTES : bucket.group.addRow(doc));
          bucket.last = key;
          bucket.count++;
        }
      }
      if (bucket) batcher.add(finish(bucket, bucket.bound ?? round?.(bucket.last, 'up') ?? bucket.last));
      yield* batcher.take();
    } finally {
      rows.close();
    }
  };
};
