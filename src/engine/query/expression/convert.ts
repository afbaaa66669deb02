import { isUtf8 } from 'node:buffer';
import { UUID } from 'bson';
import { parseDecimal, partsOf } from '../../base/bson/decimal.js';
import { formatValue } from '../../base/bson/format.js';
import { isNumeric, isZero, type Numeric, toDecimal, toNumber, truncated } from '../../base/bson/numbers.js';
import {
  Binary,
  DateTime,
  Decimal,
  Double,
  dateAt,
  ObjectId,
  Type,
  typeName,
  typeOf,
  UUID_SUBTYPE,
  type Value,
} from '../../base/bson/value.js';
import { CommandError } from '../../base/errors.js';
import { coerceToString, generalFormat, instantOf, isTruthy } from './coerce.js';
import { parseDate } from './time/parse.js';

export const BINARY_FORMATS = ['auto', 'base64', 'base64url', 'hex', 'utf8', 'uuid'] as const;
export type BinaryFormat = (typeof BINARY_FORMATS)[number];

export interface Target {
  readonly type: Type;
  readonly subtype: number;
  /** How binary data is spelt as text. */
  readonly format: BinaryFormat | undefined;
}

/** Gives `undefined` for a value that it cannot convert. */
type Converter = (value: Value, target: Target) => Value | undefined;

function asNumeric(value: Value): Numeric | undefined {
  if (typeof value === 'boolean') return Number(value);
  if (value instanceof DateTime) return value.millis;
  return isNumeric(value) ? value : undefined;
}

function toInteger(value: Value, bits: number): bigint | undefined {
  const numeric = typeof value === 'string' ? parseInteger(value) : asNumeric(value);
  if (numeric instanceof Double && bits === 32 && (numeric.value > 2 ** 31 - 1 || numeric.value < -(2 ** 31))) {
    return undefined;
  }
  const whole = numeric === undefined ? undefined : truncated(numeric);
  return whole !== undefined && BigInt.asIntN(bits, whole) === whole ? whole : undefined;
}

const parseInteger = (text: string) => (/^[+-]?\d{1,400}$/.test(text) ? BigInt(text) : undefined);

/** A number that would become infinite or zero is out of range. */
function parseInRange(text: string): Decimal | undefined {
  const parsed = parseDecimal(text);
  if (!parsed || !/\d/.test(text)) return parsed;
  return !partsOf(parsed) || (isZero(parsed) && /^[^e]*[1-9]/i.test(text)) ? undefined : parsed;
}

function toDouble(value: Value): Double | undefined {
  const numeric = typeof value === 'string' ? parseInRange(value) : asNumeric(value);
  if (numeric === undefined) return undefined;
  const nearest = toNumber(numeric);
  const isFiniteDecimal = numeric instanceof Decimal && partsOf(numeric) && !isZero(numeric);
  return isFiniteDecimal && (nearest === 0 || !Number.isFinite(nearest)) ? undefined : new Double(nearest);
}

function toDate(value: Value): DateTime | undefined {
  if (typeof value === 'string') return dateAt(parseDate(value));
  const millis = isNumeric(value) && typeof value !== 'number' ? toInteger(value, 64) : instantOf(value);
  return millis === undefined ? undefined : new DateTime(millis);
}

function needFormat({ format }: Target): BinaryFormat {
  if (!format) throw new CommandError(4341115, "$convert between string and BinData needs a 'format'");
  return format;
}

function spell({ subtype, bytes }: Binary, format: BinaryFormat): string | undefined {
  const isUuid = subtype === UUID_SUBTYPE && bytes.length === 16;
  switch (format) {
    case 'auto':
      return isUuid ? new UUID(bytes).toHexString() : bytes.toString('base64');
    case 'uuid':
      return isUuid ? new UUID(bytes).toHexString() : undefined;
    case 'hex':
      return bytes.toString('hex').toUpperCase();
    case 'utf8':
      return isUtf8(bytes) ? bytes.toString() : undefined;
    default:
      return bytes.toString(format);
  }
}

const UUID_TEXT = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i;

function toBinary(value: Value, target: Target): Binary | undefined {
  const { subtype } = target;
  if (value instanceof Binary) return value.subtype === subtype ? value : undefined;
  if (typeof value !== 'string') return undefined;
  const format = needFormat(target);
  if (format === 'auto' || (format === 'uuid') !== (subtype === UUID_SUBTYPE)) return undefined;
  if (format === 'uuid') {
    return UUID_TEXT.test(value) ? new Binary(subtype, Buffer.from(new UUID(value).id)) : undefined;
  }
  // Node skips what it cannot decode, which shows when the bytes are spelt again.
  const bytes = Buffer.from(value, format);
  const expected = format === 'hex' ? value.toLowerCase() : format === 'base64url' ? value.replace(/==?$/, '') : value;
  return bytes.toString(format) === expected ? new Binary(subtype, bytes) : undefined;
}

function toText(value: Value, target: Target): string | undefined {
  if (typeof value === 'string' || typeof value === 'boolean') return String(value);
  if (value instanceof Double) return Number.isFinite(value.value) ? generalFormat(value.value, 16) : `${value.value}`;
  if (value instanceof ObjectId) return value.bytes.toString('hex');
  if (value instanceof Binary) return spell(value, needFormat(target));
  return isNumeric(value) || value instanceof DateTime ? coerceToString(value) : undefined;
}

const CONVERTERS: Partial<Record<Type, Converter>> = {
  [Type.binData]: toBinary,
  [Type.bool]: isTruthy,
  [Type.date]: toDate,
  [Type.decimal]: (value) => {
    const numeric = typeof value === 'string' ? parseInRange(value) : asNumeric(value);
    return numeric === undefined ? undefined : toDecimal(numeric);
  },
  [Type.double]: toDouble,
  [Type.int]: (value) => {
    const whole = value instanceof DateTime ? undefined : toInteger(value, 32);
    return whole === undefined ? undefined : Number(whole);
  },
  [Type.long]: (value) => toInteger(value, 64),
  [Type.objectId]: (value) => {
    if (typeof value === 'string' && /^[\da-f]{24}$/i.test(value)) return new ObjectId(Buffer.from(value, 'hex'));
    return typeOf(value) === Type.objectId ? value : undefined;
  },
  [Type.string]: toText,
};

/** What `$convert` makes of a value that is not null. */
export function convert(value: Value, target: Target): Value {
  const converted = CONVERTERS[target.type]?.(value, target);
  if (converted !== undefined) return converted;
  const [wanted] = Object.entries(Type).find(([, type]) => type === target.type) ?? [];
  throw new CommandError(
    'ConversionFailure',
    `Failed to convert the ${typeName(value)} ${formatValue(value)} to ${wanted} in $convert with no onError value`,
  );
}
