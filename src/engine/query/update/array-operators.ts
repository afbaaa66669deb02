import { compareValues } from '../../base/bson/compare.js';
import { Doc } from '../../base/bson/document.js';
import { formatValue } from '../../base/bson/format.js';
import { wholeNumber } from '../../base/bson/numbers.js';
import { isArray, Regex, typeName, type Value } from '../../base/bson/value.js';
import { type CodeName, CommandError } from '../../base/errors.js';
import { ITEMS_PER_STEP } from '../../base/structures/sliced.js';
import { sortInSlices } from '../../base/structures/sliced-sort.js';
import type { Environment } from '../environment.js';
import { checkKeyCount } from '../footprint.js';
import { compileCondition } from '../match/compile.js';
import { childOf, type Path, splitPath } from '../match/condition.js';
import { setOf } from '../match/long-lists.js';
import { badValue } from '../match/operands.js';
import { holdsFieldOperators, parseField, parseFilter, withoutExpr } from '../match/parse.js';
import { dotted, type Place } from './description.js';
import type { Modifier, Operator } from './modifier.js';

type Edit = (array: readonly Value[]) => readonly Value[];

function asArray(name: string, current: Value, place: Place, code: CodeName = 'BadValue'): readonly Value[] {
  if (isArray(current)) return current;
  throw new CommandError(
    code,
    `Cannot apply ${name} to the field '${dotted(place)}' of non-array type ${typeName(current)}`,
  );
}

/** @param steps What the operand costs each time that it is applied. */
const growing = (name: string, edit: Edit, appendsFrom: number, steps = 0): Modifier => ({
  appendsFrom,
  apply(current = [], place, target) {
    target.spend(steps);
    return edit(asArray(name, current, place));
  },
});

const shrinking = (name: string, edit: Edit, code?: CodeName): Modifier => ({
  needsViablePath: true,
  apply: (current, place) => (current === undefined ? undefined : edit(asArray(name, current, place, code))),
});

const push: Operator = (operand, _path, env) => {
  if (!(operand instanceof Doc) || operand.get('$each') === undefined) {
    return growing('$push', (array) => [...array, operand], 1);
  }
  const names = operand.fields.map(([name]) => name);
  const stray = names.find((name, at) => !/^\$(each|position|slice|sort)$/.test(name) || names.indexOf(name) < at);
  if (stray !== undefined) throw badValue(`Unrecognized or repeated clause in $push: ${stray}`);
  const each = operand.get('$each');
  if (!isArray(each)) throw badValue(`The argument to $each in $push must be an array, not ${typeName(each)}`);
  const [position = Infinity, slice = Infinity] = ['$position', '$slice'].map((name) => {
    const given = operand.get(name);
    const whole = wholeNumber(given);
    if (given === undefined || whole !== undefined) return whole;
    throw badValue(`The value for ${name} must be an integer, not ${formatValue(given)}`);
  });
  const sort = operand.get('$sort');
  const sorted = sort === undefined ? undefined : elementSort(sort, env);
  const joined: Edit = (array) => array.slice(0, position).concat(each, array.slice(position));
  const cut: Edit = (array) => (slice < 0 ? array.slice(slice) : array.slice(0, slice));
  if (!sorted) return growing('$push', (array) => cut(joined(array)), 1, each.length);
  return {
    ...growing('$push', joined, Infinity, 2 * each.length),
    *finish(array) {
      return cut(yield* sorted(array));
    },
  };
};

interface Keyed {
  readonly element: Value;
  readonly key: readonly Value[];
}

/** Unlike a query's sort, this takes an array inside an element as one value. */
function elementSort(spec: Value, { collation }: Environment): NonNullable<Modifier['finish']> {
  const invalid = () => badValue(`$sort takes 1, -1 or {field: 1 or -1}, not ${formatValue(spec)}`);
  const fields = (spec instanceof Doc ? spec.fields : [[undefined, spec] as const]).map(([name, direction]) => {
    const sign = wholeNumber(direction);
    const path = name === undefined ? [] : splitPath(name);
    if ((sign !== 1 && sign !== -1) || path.includes('')) throw invalid();
    return { path, sign };
  });
  if (fields.length === 0) throw invalid();
  checkKeyCount(fields.length);
  const signs = fields.map(({ sign }) => sign);
  const compare = ({ key: a }: Keyed, { key: b }: Keyed) => {
    let order = 0;
    for (let at = 0; order === 0 && at < signs.length; at++)
      order = (signs[at] as number) * compareValues(a[at], b[at], collation);
    return order;
  };
  return function* (array) {
    const keyed: Keyed[] = [];
    for (const element of array) {
      const key = fields.map(({ path }) => sortValue(element, path));
      if (keyed.push({ element, key }) % ITEMS_PER_STEP === 0) yield;
    }
    return (yield* sortInSlices(keyed, compare)).map(({ element }) => element);
  };
}

function sortValue(element: Value, path: Path): Value {
  let value: Value | undefined = path.length === 0 || element instanceof Doc ? element : undefined;
  for (const part of path) {
    value = childOf(value, part);
  }
  return value ?? null;
}

const addToSet: Operator = (operand, _path, { collation }) => {
  const hasEach = operand instanceof Doc && operand.fields[0]?.[0] === '$each';
  const each = hasEach ? operand.get('$each') : [operand];
  if (!isArray(each)) {
    throw new CommandError(
      'TypeMismatch',
      `The argument to $each in $addToSet must be an array, not ${typeName(each)}`,
    );
  }
  if (hasEach && operand.fields.length > 1) throw badValue('Found unexpected fields after $each in $addToSet');
  const candidates = setOf(each, collation);
  const edit: Edit = (array) => {
    const isPresent = new Uint8Array(candidates.size);
    for (const element of array) {
      const id = candidates.idOf(element);
      if (id >= 0) isPresent[id] = 1;
    }
    return array.concat(candidates.members.filter((_, id) => !isPresent[id]));
  };
  return growing('$addToSet', edit, 0, each.length);
};

const pop: Operator = (operand) => {
  const end = wholeNumber(operand);
  if (end !== 1 && end !== -1) {
    throw new CommandError('FailedToParse', `$pop expects 1 or -1, not ${formatValue(operand)}`);
  }
  return shrinking('$pop', (array) => (end === 1 ? array.slice(0, -1) : array.slice(1)), 'TypeMismatch');
};

const pull: Operator = (operand, _path, env) => {
  const matches = pullTest(operand, env);
  return shrinking('$pull', (array) => array.filter((element) => !matches(element)));
};

function pullTest(operand: Value, env: Environment): (element: Value) => boolean {
  if (operand instanceof Regex || (operand instanceof Doc && holdsFieldOperators(operand))) {
    const test = compileCondition(parseField(['element'], operand), env);
    return (element) => test(Doc.of([['element', element]]));
  }
  if (!(operand instanceof Doc)) return (element) => compareValues(element, operand, env.collation) === 0;
  const test = compileCondition(withoutExpr(parseFilter(operand), '$pull'), env);
  return (element) => element instanceof Doc && test(element);
}

const pullAll: Operator = (operand, _path, { collation }) => {
  if (!isArray(operand)) throw badValue(`$pullAll requires an array argument, not ${typeName(operand)}`);
  const unwanted = setOf(operand, collation);
  return shrinking('$pullAll', (array) => array.filter((element) => !unwanted.has(element)));
};

export const ARRAY_OPERATORS: Readonly<Record<string, Operator>> = {
  $push: push,
  $addToSet: addToSet,
  $pop: pop,
  $pull: pull,
  $pullAll: pullAll,
};
