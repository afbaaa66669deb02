import { Doc } from '../../../base/bson/document.js';
import { isArray, type Value } from '../../../base/bson/value.js';
import { CommandError, unsupported } from '../../../base/errors.js';
import type { Environment } from '../../environment.js';
import {
  type Accumulator,
  addingToSet,
  expectCount,
  keeping,
  merging,
  pushing,
  SELECTIONS,
  SUMMARIES,
  Sum,
  selecting,
  selectionSignature,
} from '../../expression/accumulators.js';
import { sizeOf } from '../../expression/bounds.js';
import { compileExpression, evaluateAlone } from '../../expression/compile.js';
import { expectDoc, readNamed } from '../../expression/operands.js';
import { PERCENTILES, readPercentile } from '../../expression/percentiles.js';
import type { Evaluate } from '../../expression/scope.js';
import { compileSort } from '../../sort.js';

interface Accumulation {
  /** What a document gives to its group's accumulator. */
  readonly read: Evaluate;
  create(groupKey: Value): Accumulator;
}

type Compiler = (argument: Value, env: Environment, operator: string) => Accumulation;

const plain =
  (create: (env: Environment) => Accumulator): Compiler =>
  (argument, env) => ({ read: compileExpression(argument, env), create: () => create(env) });

/** `n` may depend on the fields of the group's key. */
function compileCount(spec: Value, env: Environment): (groupKey: Value) => number {
  const evaluate = compileExpression(spec, env);
  return (key) => expectCount(evaluate(key instanceof Doc ? key : Doc.EMPTY));
}

const selection =
  (create: (count: number, env: Environment) => Accumulator): Compiler =>
  (argument, env, operator) => {
    const { input, n } = readNamed(argument, operator, selectionSignature(operator));
    const countFor = compileCount(n, env);
    return { read: compileExpression(input, env), create: (key) => create(countFor(key), env) };
  };

/** A document's sort key and its output. */
type Ranked = readonly [key: readonly Value[], output: Value];

const ranking =
  (end: 'top' | 'bottom'): Compiler =>
  (argument, env, operator) => {
    const required = { output: 5788004, sortBy: 5788005 };
    const spec = readNamed(argument, operator, { notObject: 5788001, unknown: 5788002, required, optional: ['n'] });
    const takesMany = operator.endsWith('N');
    if (takesMany !== (spec.n !== undefined)) {
      throw new CommandError(takesMany ? 5788003 : 5788002, `${operator} ${takesMany ? 'needs' : 'takes no'} 'n'`);
    }
    const countFor = compileCount(spec.n ?? 1, env);
    const { keyOf, compare } = compileSort(expectDoc(spec.sortBy, 10065, `the 'sortBy' of ${operator}`), env);
    const output = compileExpression(spec.output, env);
    return {
      read: (doc): Ranked => [keyOf(doc), output(doc) ?? null],
      create(key) {
        const count = countFor(key);
        const select = (items: Ranked[]) => {
          items.sort((left, right) => compare(left[0], right[0]));
          return end === 'top' ? items.slice(0, count) : items.slice(-count);
        };
        const kept = selecting(count, select, sizeOf);
        return {
          add: (item) => kept.add(item as Ranked),
          result() {
            const outputs = kept.result().map((item) => item[1]);
            return takesMany ? outputs : (outputs[0] ?? null);
          },
        };
      },
    };
  };

const counting: Compiler = (argument) => {
  if (!(argument instanceof Doc && argument.isEmpty)) throw new CommandError('TypeMismatch', '$count takes only {}');
  return { read: () => 1, create: () => new Sum() };
};

const percentile: Compiler = (argument, env, operator) => {
  const { input, create } = readPercentile(argument, operator, (spec) => evaluateAlone(spec, env, 7750300));
  return { read: compileExpression(input, env), create };
};

const ACCUMULATORS = new Map<string, Compiler>([
  ...Object.entries(SUMMARIES).map(([name, create]) => [name, plain(create)] as const),
  ...Object.entries(SELECTIONS).map(([name, create]) => [name, selection(create)] as const),
  ...PERCENTILES.map((name) => [name, percentile] as const),
  ['$addToSet', plain(addingToSet)],
  ['$bottom', ranking('bottom')],
  ['$bottomN', ranking('bottom')],
  ['$count', counting],
  ['$first', plain(() => keeping((_, kept) => kept === undefined))],
  ['$last', plain(() => keeping(() => true))],
  ['$mergeObjects', plain(merging)],
  ['$push', plain(pushing)],
  ['$top', ranking('top')],
  ['$topN', ranking('top')],
]);

export const isAccumulator = (name: string): boolean => ACCUMULATORS.has(name) || name === '$accumulator';

export type GroupField = Accumulation & { readonly name: string };

/** One output field of `$group` or `$bucket`. */
export function compileGroupField(name: string, spec: Value, env: Environment): GroupField {
  const problem = (code: number, rule: string) => new CommandError(code, `The field '${name}' ${rule}`);
  const [first, second] = spec instanceof Doc ? spec.fields : [];
  if (!first?.[0].startsWith('$')) throw problem(40234, 'must be an accumulator object');
  if (name.includes('.')) throw problem(40235, "cannot contain '.'");
  if (name.startsWith('$')) throw problem(40236, 'cannot be an operator name');
  if (second) throw problem(40238, 'must specify one accumulator');
  const [operator, argument] = first;
  if (isArray(argument)) throw new CommandError(40237, `The ${operator} accumulator is a unary operator`);
  if (operator === '$accumulator') throw unsupported(`the accumulator ${operator}`);
  const compile = ACCUMULATORS.get(operator);
  if (!compile) throw new CommandError(15952, `unknown group operator '${operator}'`);
  return { name, ...compile(argument, env, operator) };
}
