import { Doc } from '../../base/bson/document.js';
import { isNumeric, toNumber } from '../../base/bson/numbers.js';
import { isArray, type Value } from '../../base/bson/value.js';
import { CommandError } from '../../base/errors.js';
import { withEffort } from '../effort.js';
import type { Environment } from '../environment.js';
import { evaluateTogether, tick } from '../expression/budget.js';
import { getNested, parseFieldPath, withNested } from '../expression/field-path.js';
import { expectDoc } from '../expression/operands.js';
import { sliceEnd, sliceFrom } from '../expression/operators/arrays.js';
import { compileFilter, matchedPosition } from '../match/compile.js';
import { withoutMetadata } from '../metadata.js';
import { ProjectionBuilder } from './builder.js';
import { flagOf, KEEP, leavesOf, type Rule } from './tree.js';

/** Cuts an array down after the fields have been chosen. */
type Trim = (projected: Doc, original: Doc) => Doc;

type Slice = (array: readonly Value[]) => Value;

/** A query's projection: that of `$project`, with three ways to pick from an array. */
export function compileFindProjection(spec: Doc, filter: Doc, env: Environment): (doc: Doc) => Doc {
  if (spec.isEmpty) return env.metadata ? withoutMetadata : (doc) => doc;
  const builder = new ProjectionBuilder(env);
  const trims: Trim[] = [];
  let [hasPositional, hasElemMatch] = [false, false];
  for (const [path, leaf] of leavesOf(spec, parsePath)) {
    const [operator, operand] = (leaf instanceof Doc && leaf.fields.length === 1 && leaf.fields[0]) || [];
    const slice = operator === '$slice' ? parseSlice(operand) : undefined;
    if (path.at(-1) === '$') {
      if (hasPositional) throw new CommandError(31276, 'Cannot specify more than one positional projection per query.');
      hasPositional = true;
      path.pop();
      builder.add(path, checkPositionalFlag(leaf));
      trims.push(positional(path, filter, env));
    } else if (operator === '$elemMatch') {
      hasElemMatch = true;
      builder.addRule(path, firstMatch(path, operand, env));
    } else if (slice) {
      builder.addRule(path, KEEP);
      trims.push((doc) => sliceAt(doc, path, 0, slice) as Doc);
    } else builder.add(path, leaf);
    if (hasPositional && hasElemMatch) {
      throw new CommandError(operator ? 31255 : 31256, 'Cannot specify positional operator and $elemMatch.');
    }
  }
  const reshape = builder.build(hasElemMatch && trims.length === 0);
  if (env.metadata) trims.push(withoutMetadata);
  if (trims.length === 0) return reshape;
  return (doc) =>
    evaluateTogether(() => {
      let projected = reshape(doc);
      for (const trim of trims) {
        tick();
        projected = trim(projected, doc);
      }
      return projected;
    });
}

function parsePath(name: string): string[] {
  if (name.includes('.$.')) throw new CommandError(31394, 'Positional projection may only be used at the end');
  return name.endsWith('.$') ? [...parseFieldPath(name.slice(0, -2)), '$'] : parseFieldPath(name);
}

function checkPositionalFlag(leaf: Value): true {
  const flag = flagOf(leaf);
  if (flag) return true;
  const code = flag === false ? 31395 : leaf instanceof Doc ? 31271 : 31308;
  throw new CommandError(code, 'A positional projection can only be included');
}

/** Keeps, of the first array on the path, the element through which the filter matched. */
function positional(path: readonly string[], filter: Doc, env: Environment): Trim {
  const positionIn = matchedPosition(filter, env);
  const prefixes = path.map((_, depth) => path.slice(0, depth + 1));
  return (projected, original) => {
    const prefix = prefixes.find((candidate) => isArray(getNested(projected, candidate)));
    if (!prefix) return projected;
    const position = positionIn(original);
    if (position === undefined) {
      throw new CommandError(51246, "positional operator '.$' couldn't find a matching element in the array");
    }
    const element = (getNested(projected, prefix) as readonly Value[])[position];
    if (element === undefined) throw new CommandError(51247, "positional operator '.$' element mismatch");
    return withNested(projected, prefix, [element]);
  };
}

function firstMatch(path: readonly string[], operand: Value | undefined, env: Environment): Rule {
  if (path.length > 1) throw new CommandError(31275, 'Cannot use $elemMatch projection on a nested field.');
  const $elemMatch = expectDoc(operand, 31274, 'the argument of $elemMatch');
  const matches = compileFilter(Doc.from({ array: Doc.from({ $elemMatch }) }), env);
  return {
    kind: 'compute',
    evaluate(root) {
      const array = getNested(root, path);
      if (!isArray(array)) return undefined;
      const isMatch = (element: Value) => matches(Doc.of([['array', [element]]]));
      const first = withEffort('clock', root.byteLength, () => array.find(isMatch));
      return first === undefined ? undefined : [first];
    },
  };
}

/** `undefined` for any other operand, which may yet be that of the expression `$slice`. */
function parseSlice(operand: Value | undefined): Slice | undefined {
  const numbers = (isArray(operand) ? operand : [operand]).map((value) =>
    isNumeric(value) ? Math.trunc(toNumber(value)) || 0 : undefined,
  );
  const [first, count] = numbers;
  if (first === undefined) return undefined;
  if (!isArray(operand)) return (array) => sliceEnd(array, first);
  return numbers.length === 2 && count !== undefined && count > 0
    ? (array) => sliceFrom(array, first, count)
    : undefined;
}

function sliceAt(value: Value, path: readonly string[], depth: number, slice: Slice): Value {
  const name = path[depth];
  if (name === undefined) return isArray(value) ? slice(value) : value;
  if (isArray(value)) {
    return value.map((element) => (isArray(element) ? element : sliceAt(element, path, depth, slice)));
  }
  const inner = value instanceof Doc ? value.get(name) : undefined;
  return inner === undefined ? value : (value as Doc).with(name, sliceAt(inner, path, depth + 1, slice));
}
