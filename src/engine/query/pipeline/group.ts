import { Doc, type Field } from '../../bson/document.js';
import { isArray, type Value } from '../../bson/value.js';
import { CommandError, unsupported } from '../../errors.js';
import type { Environment } from '../environment.js';
import {
  type Accumulator,
  addingToSet,
  expectCount,
  keeping,
  merging,
  pushing,
  SELECTION_SIGNATURE,
  SELECTIONS,
  SUMMARIES,
  Sum,
} from '../expression/accumulators.js';
import { sizeOf } from '../expression/bounds.js';
import { compileExpression, evaluateAlone } from '../expression/compile.js';
import { checkFieldName } from '../expression/field-path.js';
import { expectDoc, readNamed } from '../expression/operands.js';
import { ValueMap } from '../expression/value-map.js';
import { type Batches, checkHeld, inBatches } from './batches.js';

const ACCUMULATORS = new Map<string, (env: Environment) => Accumulator>(
  Object.entries({
    ...SUMMARIES,
    $addToSet: addingToSet,
    $first: () => keeping((_, kept) => kept === undefined),
    $last: () => keeping(() => true),
    $mergeObjects: merging,
    $push: pushing,
  }),
);
const UNSUPPORTED = new Set(['$accumulator', '$bottom', '$bottomN', '$median', '$percentile', '$top', '$topN']);
const ACCUMULATOR_BYTES = 64;

function compileAccumulator(field: string, spec: Value, env: Environment): { input: Value; create(): Accumulator } {
  const [first, other] = expectDoc(spec, 40234, `the field '${field}' of $group`).fields;
  if (!first || other) throw new CommandError(40238, `The field '${field}' must specify one accumulator`);
  const [name, argument] = first;
  if (name === '$count') return { input: 1, create: () => new Sum() };
  const select = Object.hasOwn(SELECTIONS, name) && SELECTIONS[name];
  if (select) {
    const { n, input } = readNamed(argument, name, SELECTION_SIGNATURE);
    const count = expectCount(evaluateAlone(n, env, 4544714));
    return { input, create: () => select(count, env) };
  }
  const create = ACCUMULATORS.get(name);
  if (!create)
    throw UNSUPPORTED.has(name)
      ? unsupported(`the accumulator ${name}`)
      : new CommandError(15952, `unknown group operator '${name}'`);
  if (isArray(argument)) throw new CommandError(40237, `The ${name} accumulator is a unary operator`);
  return { input: argument, create: () => create(env) };
}

export function compileGroup(argument: Value, env: Environment): (input: Batches) => Batches {
  const spec = expectDoc(argument, 15947, 'the argument of $group');
  const id = spec.get('_id');
  if (id === undefined) throw new CommandError(15955, 'a group specification must include an _id');
  const idOf = compileExpression(id, env);
  const outputs = spec.with('_id', undefined).fields.map(([name, value]) => {
    const { input, create } = compileAccumulator(checkFieldName(name), value, env);
    return { name, evaluate: compileExpression(input, env), create };
  });

  return async function* (input) {
    const groups = new ValueMap<{ id: Value; accumulators: Accumulator[] }>(env.collation);
    let bytes = 0;
    for await (const batch of input) {
      for (const document of batch) {
        const id = idOf(document) ?? null;
        const { accumulators } = groups.ensure(id, () => {
          bytes += sizeOf(id) + ACCUMULATOR_BYTES * (outputs.length + 1);
          return { id, accumulators: outputs.map(({ create }) => create()) };
        });
        for (const [at, { evaluate }] of outputs.entries())
          bytes += (accumulators[at] as Accumulator).add(evaluate(document));
        checkHeld(bytes, '$group');
      }
    }
    const results = (accumulators: Accumulator[]) =>
      outputs.map(({ name }, at): Field => [name, (accumulators[at] as Accumulator).result()]);
    yield* inBatches(groups.items.map(({ id, accumulators }) => Doc.of([['_id', id], ...results(accumulators)])));
  };
}
