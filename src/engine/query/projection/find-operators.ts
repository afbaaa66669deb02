import { Doc } from '../../bson/document.js';
import { isNumeric, toNumber } from '../../bson/numbers.js';
import { isArray, type Value } from '../../bson/value.js';
import { CommandError } from '../../errors.js';
import type { Environment } from '../environment.js';
import { compileFilter, matchedPosition } from '../match/compile.js';
import type { Rule } from './shape.js';

// The three operators that only `find` has in its projections.

/** Undefined if the argument is that of the `$slice` expression instead. */
export function sliceRule(argument: Value): Rule | undefined {
  const numbers = isArray(argument) ? argument : [argument];
  if (numbers.length !== (isArray(argument) ? 2 : 1) || !numbers.every(isNumeric)) return undefined;
  const [first = 0, limit] = numbers.map((number) => Math.trunc(toNumber(number)));
  if (limit !== undefined && limit <= 0) throw new CommandError(28667, 'The limit of $slice must be positive');
  const cut = (array: readonly Value[]) => {
    if (limit === undefined) return first < 0 ? array.slice(first) : array.slice(0, first);
    return array.slice(first).slice(0, limit);
  };
  return { kind: 'trim', trim: (value) => (isArray(value) ? cut(value) : value) };
}

export function elemMatchRule(path: readonly string[], argument: Value, env: Environment): Rule {
  const [name, nested] = path as [string, string?];
  if (nested !== undefined) throw new CommandError(31275, 'Cannot use $elemMatch projection on a nested field');
  if (!(argument instanceof Doc)) throw new CommandError(31274, 'The argument of $elemMatch must be an object');
  const matches = compileFilter(Doc.from({ array: Doc.from({ $elemMatch: argument }) }), env);
  return {
    kind: 'compute',
    evaluate(root) {
      const array = root.get(name);
      const found = isArray(array) ? array.find((element) => matches(Doc.from({ array: [element] }))) : undefined;
      return found === undefined ? undefined : [found];
    },
  };
}

/** Cuts the first array on the path down to the element through which the filter matched. */
export function positionalTrim(path: readonly string[], filter: Doc, env: Environment): (root: Doc) => Doc {
  const positionIn = matchedPosition(filter, env);
  const trim = (value: Value | undefined, depth: number, root: Doc): Value | undefined => {
    const name = path[depth];
    if (value instanceof Doc && name !== undefined) return value.with(name, trim(value.get(name), depth + 1, root));
    if (!isArray(value)) return value;
    const element = value[positionIn(root) ?? -1];
    if (element !== undefined) return [element];
    throw new CommandError(51246, "positional operator '.$' couldn't find a matching element in the array");
  };
  return (root) => trim(root, 0, root) as Doc;
}
