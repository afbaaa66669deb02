import { compareValues } from '../../base/bson/compare.js';
import { Doc } from '../../base/bson/document.js';
import { formatValue } from '../../base/bson/format.js';
import { add, isInteger, isNumeric, multiply, type Numeric, overflowed } from '../../base/bson/numbers.js';
import { isArray, typeName, typeOf, type Value } from '../../base/bson/value.js';
import { CommandError } from '../../base/errors.js';
import { childOf, type Path, splitPath } from '../match/condition.js';
import { badValue } from '../match/operands.js';
import { dotted } from './description.js';
import type { Modifier, Operator, Target } from './modifier.js';

export const setTo = (value: Value): Modifier => ({ apply: () => value });

const UNSET: Modifier = { apply: () => undefined };

const arithmetic =
  (name: string, operate: typeof add, ofMissing: (operand: Numeric) => Numeric): Operator =>
  (operand, path) => {
    if (!isNumeric(operand)) {
      throw new CommandError(
        'TypeMismatch',
        `Cannot ${name} with non-numeric argument: {${path}: ${formatValue(operand)}}`,
      );
    }
    return {
      apply(current, place) {
        if (current === undefined) return ofMissing(operand);
        if (!isNumeric(current)) {
          const field = `the field '${dotted(place)}' of non-numeric type ${typeName(current)}`;
          throw new CommandError('TypeMismatch', `Cannot ${name} ${field}`);
        }
        const result = operate(current, operand);
        // As in MongoDB, 1.0 plus 0.00 stays 1.0.
        if (typeOf(result) === typeOf(current) && compareValues(result, current) === 0) return current;
        if (!overflowed(current, operand, result)) return result;
        throw badValue(`Failed to ${name} the field '${dotted(place)}': ${formatValue(current)} would overflow`);
      },
    };
  };

const extreme =
  (side: 1 | -1): Operator =>
  (operand, _path, { collation }) => ({
    apply: (current) =>
      current === undefined || compareValues(operand, current, collation) === side ? operand : current,
  });

const BITWISE = new Map<string, (a: bigint, b: bigint) => bigint>([
  ['and', (a, b) => a & b],
  ['or', (a, b) => a | b],
  ['xor', (a, b) => a ^ b],
]);

const bit: Operator = (operand) => {
  const malformed = () => badValue(`$bit takes {and|or|xor: <int or long>}, not ${formatValue(operand)}`);
  if (!(operand instanceof Doc) || operand.isEmpty) throw malformed();
  const steps = operand.fields.map(([name, mask]) => {
    const operate = BITWISE.get(name);
    if (!operate || !isInteger(mask)) throw malformed();
    return (value: number | bigint) => {
      const result = operate(BigInt(value), BigInt(mask));
      return typeof value === 'number' && typeof mask === 'number' ? Number(result) : result;
    };
  });
  return {
    apply(current = 0, place, target) {
      target.spend(steps.length);
      if (isInteger(current)) return steps.reduce((value, step) => step(value), current);
      throw badValue(`Cannot apply $bit to the field '${dotted(place)}' of non-integer type ${typeName(current)}`);
    },
  };
};

const currentDate: Operator = (operand, _path, env) => {
  const type = operand instanceof Doc && operand.fields.length === 1 ? operand.get('$type') : undefined;
  if (typeof operand !== 'boolean' && type !== 'date' && type !== 'timestamp') {
    throw badValue(`$currentDate takes true or {$type: 'date' or 'timestamp'}, not ${formatValue(operand)}`);
  }
  return { apply: () => env.variables.get(type === 'timestamp' ? 'CLUSTER_TIME' : 'NOW') };
};

export const FIELD_OPERATORS: Readonly<Record<string, Operator>> = {
  $set: setTo,
  $setOnInsert: (operand) => ({ apply: (current, _place, { inserting }) => (inserting ? operand : current) }),
  $unset: () => UNSET,
  $inc: arithmetic('increment', add, (operand) => operand),
  $mul: arithmetic('multiply', multiply, (operand) => multiply(operand, 0)),
  $min: extreme(-1),
  $max: extreme(1),
  $bit: bit,
  $currentDate: currentDate,
};

/** `$rename` is two modifiers: one takes the source away, and one sets the destination. */
export function rename(from: string, to: Value): [path: string, modifier: Modifier][] {
  if (typeof to !== 'string') {
    throw badValue(`The 'to' field for $rename must be a string: ${from}: ${formatValue(to)}`);
  }
  if (to.includes('\0')) throw badValue("The 'to' field for $rename cannot contain an embedded null byte");
  if (from === to || from.startsWith(`${to}.`) || to.startsWith(`${from}.`)) {
    throw badValue(`The source and target field for $rename must not be on the same path: ${from}: ${formatValue(to)}`);
  }
  const dynamic = [from, to].find((path) => /(^|\.)\$(\[[^.]*\])?(\.|$)/.test(path));
  if (dynamic) throw badValue(`A field of $rename may not be dynamic: ${dynamic}`);
  const destination: Modifier = {
    apply(current, _place, target) {
      const { value: moved, inArray } = lookUp(target, splitPath(from));
      if (moved === undefined) return current;
      if (inArray) throw badValue(`The source field of $rename cannot be an array element: ${from}`);
      if (!lookUp(target, splitPath(to)).inArray) return moved;
      throw badValue(`The destination field of $rename cannot be an array element: ${to}`);
    },
  };
  return [
    [from, { ...UNSET, needsViablePath: true }],
    [to, destination],
  ];
}

/** Looking through this many fields takes about as long as a step of an update. */
const FIELDS_PER_STEP = 32;

function lookUp(target: Target, path: Path): { value: Value | undefined; inArray: boolean } {
  let value: Value | undefined = target.before;
  let inArray = false;
  for (const part of path) {
    if (value instanceof Doc) target.spend(value.fields.length / FIELDS_PER_STEP);
    inArray ||= isArray(value);
    value = childOf(value, part);
  }
  return { value, inArray };
}
