import { formatValue } from '../../base/bson/format.js';
import { fitsInt64, isNumeric, truncated, wholeInt64, wholeNumber } from '../../base/bson/numbers.js';
import { Binary, isArray, Type, typeName, type Value } from '../../base/bson/value.js';
import { CommandError } from '../../base/errors.js';
import { BIT_MASK_BYTES_MAX } from '../../base/limits.js';

// The operands of query operators, checked as MongoDB checks them.

export const badValue = (message: string): CommandError => new CommandError('BadValue', message);

const TYPES_BY_ALIAS = new Map<string, readonly Type[]>([
  ...Object.entries(Type).map(([name, type]) => [name, [type]] as const),
  ['number', [Type.int, Type.long, Type.double, Type.decimal]],
]);

/** The types that an alias such as `'long'` or a code such as 18 stands for. */
export function typesNamed(name: Value): readonly Type[] {
  if (typeof name === 'string') {
    const types = TYPES_BY_ALIAS.get(name);
    if (!types) throw badValue(`Unknown type name alias: ${formatValue(name)}`);
    return types;
  }
  if (!isNumeric(name)) throw new CommandError('TypeMismatch', 'type must be represented as a number or a string');
  const code = wholeNumber(name);
  const type = Object.values(Type).find((known) => (known === Type.minKey ? -1 : known) === code);
  if (!type) throw badValue(`Invalid numerical type code: ${formatValue(name)}`);
  return [type];
}

export function modOperands(operand: Value): { divisor: bigint; remainder: bigint } {
  if (!isArray(operand) || operand.length !== 2) throw badValue('malformed mod, needs to be an array of two numbers');
  const [divisor, remainder] = operand.map((number) => {
    const whole = isNumeric(number) ? truncated(number) : undefined;
    if (whole !== undefined && fitsInt64(whole)) return whole;
    throw badValue(`malformed mod, ${formatValue(number)} is not a 64-bit integer`);
  }) as [bigint, bigint];
  if (divisor === 0n) throw badValue('divisor cannot be 0');
  return { divisor, remainder };
}

export function countOperand(operator: string, operand: Value): number {
  const count = wholeNumber(operand);
  if (count !== undefined && count >= 0 && count < 2 ** 31) return count;
  throw badValue(`${operator} expects a non-negative 32-bit integer, not ${formatValue(operand)}`);
}

/** The bit positions that a list, a mask or a binary mask names. */
export function bitPositions(operator: string, operand: Value): readonly number[] {
  if (isArray(operand)) return operand.map((position) => countOperand(operator, position));
  const mask = operand instanceof Binary ? operand.bytes : maskBytes(operator, operand);
  if (mask.length > BIT_MASK_BYTES_MAX) {
    throw badValue(`${operator} takes a mask of ${BIT_MASK_BYTES_MAX} bytes at most`);
  }
  const positions = [];
  for (let bit = 0; bit < 8 * mask.length; bit++) if (isBitSet(mask, bit)) positions.push(bit);
  return positions;
}

export const isBitSet = (bytes: Buffer, bit: number): boolean => (((bytes[bit >> 3] ?? 0) >> (bit & 7)) & 1) === 1;

function maskBytes(operator: string, operand: Value): Buffer {
  if (!isNumeric(operand)) {
    throw badValue(`${operator} takes an array, a number or binary data, not ${typeName(operand)}`);
  }
  const mask = wholeInt64(operand);
  if (mask === undefined || mask < 0n) {
    throw new CommandError('FailedToParse', `${operator} expects a non-negative integer, not ${formatValue(operand)}`);
  }
  const bytes = Buffer.alloc(8);
  bytes.writeBigInt64LE(mask);
  return bytes;
}
