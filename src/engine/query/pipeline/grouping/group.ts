import { compareValues } from '../../../base/bson/compare.js';
import { Doc, type Field } from '../../../base/bson/document.js';
import { formatValue } from '../../../base/bson/format.js';
import { rankOf } from '../../../base/bson/order.js';
import { integer, type Value } from '../../../base/bson/value.js';
import { CommandError } from '../../../base/errors.js';
import { countWhile } from '../../../base/structures/sorted.js';
import type { Environment } from '../../environment.js';
import { compileExpression, evaluateAlone } from '../../expression/compile.js';
import { expectArray, expectDoc, expectString, readNamed } from '../../expression/operands.js';
import type { Evaluate } from '../../expression/scope.js';
import { flagOf, isNested } from '../../projection/tree.js';
import type { StageCompiler } from '../batches.js';
import { sortBatches } from '../order.js';
import { grouping } from './grouping.js';

export const COUNT: Field = ['count', Doc.from({ $sum: 1 })];

/** A key of one field groups the missing with the null. One of several fields tells them apart. */
function compileKey(spec: Value, env: Environment): Evaluate {
  const evaluate = compileExpression(spec, env);
  if (!isNested(spec)) return evaluate;
  if (spec.fields.some((field) => flagOf(field[1]) !== undefined)) {
    throw new CommandError(17390, '$group does not support inclusion-style expressions');
  }
  if (spec.fields.length > 1) return evaluate;
  const nullKey = Doc.of(spec.fields.map(([name]) => [name, null]));
  return (doc) => {
    const key = evaluate(doc) as Doc;
    return key.isEmpty ? nullKey : key;
  };
}

export const compileGroup: StageCompiler = (argument, context) => {
  const spec = expectDoc(argument, 15947, "a group's fields");
  const key = spec.get('_id');
  const step = grouping(key ?? null, compileKey(key ?? null, context.env), spec.with('_id', undefined).fields, context);
  if (key === undefined) throw new CommandError(15955, 'a group specification must include an _id');
  return step;
};

export const isPathOrOperator = (spec: Value): boolean =>
  (spec instanceof Doc ? (spec.fields[0]?.[0] ?? '') : typeof spec === 'string' ? spec : '').startsWith('$');

export const compileSortByCount: StageCompiler = (argument, context) => {
  if (!isPathOrOperator(argument)) {
    const code = argument instanceof Doc ? 40147 : typeof argument === 'string' ? 40148 : 40149;
    throw new CommandError(code, '$sortByCount takes a $-prefixed path or an expression inside an object');
  }
  const group = grouping(argument, compileExpression(argument, context.env), [COUNT], context);
  return (input) => sortBatches(group(input), Doc.from({ count: -1 }), context.env, context.sources);
};

export const compileCount: StageCompiler = (argument) => {
  const name = expectString(argument, 40156, 'the field of $count');
  const problem = (code: number, rule: string) => new CommandError(code, `the field of $count ${rule}`);
  if (name === '') throw problem(40157, 'must not be empty');
  if (name.startsWith('$')) throw problem(40158, 'cannot be a $-prefixed path');
  if (name.includes('\0')) throw problem(40159, 'cannot contain a null byte');
  if (name.includes('.')) throw problem(40160, "cannot contain '.'");
  if (name === '_id') throw problem(15948, "cannot be '_id'");
  return async function* (input) {
    let count = 0;
    for await (const batch of input) count += batch.length;
    if (count > 0) yield [Doc.of([[name, integer(count)]])];
  };
};

export const compileBucket: StageCompiler = (argument, context) => {
  const { env } = context;
  const compare = (left: Value | undefined, right: Value | undefined) => compareValues(left, right, env.collation);
  const spec = readNamed(argument, '$bucket', {
    notObject: 40201,
    unknown: 40197,
    required: { groupBy: 40198, boundaries: 40198 },
    optional: ['default', 'output'],
  });
  if (!isPathOrOperator(spec.groupBy)) {
    throw new CommandError(40202, "the 'groupBy' of $bucket must be a $-prefixed path or an expression");
  }
  const bounds = expectArray(spec.boundaries, 40200, "the 'boundaries' of $bucket").map((bound) =>
    evaluateAlone(bound, env, 40191),
  );
  const problem = (code: number, rule: string) => new CommandError(code, `the 'boundaries' of $bucket must ${rule}`);
  if (bounds.length < 2) throw problem(40192, 'be at least two');
  for (const [at, upper] of bounds.slice(1).entries()) {
    if (rankOf(bounds[at]) !== rankOf(upper)) throw problem(40193, 'all have the same type');
    if (compare(bounds[at], upper) >= 0) throw problem(40194, 'be sorted in ascending order');
  }
  const bucketOf = (value: Value | undefined) => {
    const reached = countWhile(bounds, (bound) => compare(bound, value) <= 0);
    return reached < bounds.length ? bounds[reached - 1] : undefined;
  };
  const fallback = spec.default === undefined ? undefined : evaluateAlone(spec.default, env, 40195);
  if (fallback !== undefined && bucketOf(fallback) !== undefined) throw problem(40199, "not span its 'default'");

  const read = compileExpression(spec.groupBy, env);
  const keyOf: Evaluate = (doc) => {
    const value = read(doc);
    const key = bucketOf(value) ?? fallback;
    if (key === undefined) {
      throw new CommandError(7158303, `$bucket has no bucket or default for ${formatValue(value)}`);
    }
    return key;
  };
  const outputs = spec.output === undefined ? [COUNT] : expectDoc(spec.output, 40196, "the 'output' of $bucket").fields;
  const group = grouping(spec.groupBy, keyOf, outputs, context);
  return (input) => sortBatches(group(input), Doc.from({ _id: 1 }), env, context.sources);
};
