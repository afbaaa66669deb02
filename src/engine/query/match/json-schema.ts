import { compareValues } from '../../base/bson/compare.js';
import { Doc } from '../../base/bson/document.js';
import { encodeKey } from '../../base/bson/key.js';
import { isNumeric, isZero, mod, type Numeric, toDecimal, wholeNumber } from '../../base/bson/numbers.js';
import { isArray, typeOf, type Value } from '../../base/bson/value.js';
import { CommandError } from '../../base/errors.js';
import { charged } from '../effort.js';
import { compileRegex } from '../regex.js';
import { splitPath } from './condition.js';
import { isNotANumber } from './leaves.js';
import { typesNamed } from './operands.js';
import { anyAtPath, type Test } from './traverse.js';

type Check<T extends Value = Value> = (value: T) => boolean;

/** One keyword of a schema, with readers that refuse an operand of the wrong kind. */
class Keyword {
  constructor(
    readonly name: string,
    readonly operand: Value,
    readonly schema: Doc,
  ) {}

  invalid(problem: string, code: 'FailedToParse' | 'TypeMismatch' = 'FailedToParse'): CommandError {
    return new CommandError(code, `$jsonSchema keyword '${this.name}' ${problem}`);
  }

  as<T extends Value>(is: (value: Value) => value is T, kind: string, value = this.operand): T {
    if (is(value)) return value;
    throw this.invalid(`must be ${kind}`, 'TypeMismatch');
  }

  count(): number {
    const count = wholeNumber(this.operand);
    if (count === undefined || count < 0) throw this.invalid('must be a non-negative integer');
    return count;
  }

  /** A list that is not empty and repeats nothing. */
  list(value = this.operand): readonly Value[] {
    const list = this.as(isArray, 'an array', value);
    if (list.length === 0) throw this.invalid('cannot be an empty array');
    if (!areDistinct(list)) throw this.invalid('cannot contain duplicate values');
    return list;
  }

  names(value = this.operand): readonly string[] {
    return this.list(value).map((name) => this.as(isString, 'made of strings', name));
  }

  subschema(value = this.operand): Check {
    return compileSchema(this.as(isDoc, 'made of objects', value));
  }

  subschemas(): readonly Check[] {
    const list = this.as(isArray, 'an array');
    if (list.length === 0) throw new CommandError('BadValue', `$jsonSchema keyword '${this.name}' cannot be empty`);
    return list.map((schema) => this.subschema(schema));
  }

  schemaOrBoolean(): Check {
    const { operand } = this;
    return typeof operand === 'boolean' ? () => operand : this.subschema();
  }

  /** The names in a sibling keyword, which checks its own operand. */
  siblingNames(name: string): readonly string[] {
    const sibling = this.schema.get(name);
    return isDoc(sibling) ? sibling.fields.map((field) => field[0]) : [];
  }
}

const isDoc = (value: Value | undefined): value is Doc => value instanceof Doc;
const isString = (value: Value): value is string => typeof value === 'string';
const isBoolean = (value: Value): value is boolean => typeof value === 'boolean';

/** A keyword says nothing of values of other types. */
const only =
  <T extends Value>(is: (value: Value) => value is T, check: Check<T>): Check =>
  (value) =>
    !is(value) || check(value);

/** JSON Schema's equality ignores the order of fields. */
export const unorderedKey = (value: Value): string => encodeKey(withSortedFields(value));

function withSortedFields(value: Value): Value {
  if (isArray(value)) return value.map(withSortedFields);
  if (!isDoc(value)) return value;
  const fields = value.fields.toSorted(([a], [b]) => compareValues(a, b));
  return Doc.of(fields.map(([name, inner]) => [name, withSortedFields(inner)]));
}

const areDistinct = (values: readonly Value[]): boolean => new Set(values.map(unorderedKey)).size === values.length;

const JSON_TYPES = new Set(['object', 'array', 'number', 'boolean', 'string', 'null']);

function typeCheck(keyword: Keyword): Check {
  const isJson = keyword.name === 'type';
  if (isJson && keyword.schema.get('bsonType') !== undefined) throw keyword.invalid("cannot be used with 'bsonType'");
  const names = isString(keyword.operand) ? [keyword.operand] : keyword.names();
  if (names.includes('integer')) throw keyword.invalid("does not support 'integer'");
  const unknown = isJson && names.find((name) => !JSON_TYPES.has(name));
  if (unknown) throw new CommandError('BadValue', `Unknown type name alias: ${unknown}`);
  const types = new Set(names.flatMap((name) => typesNamed(isJson && name === 'boolean' ? 'bool' : name)));
  return (value) => types.has(typeOf(value));
}

const bound = (exclusiveName: string, side: 1 | -1) => (keyword: Keyword) => {
  const limit = keyword.as(isNumeric, 'a number');
  const least = keyword.schema.get(exclusiveName) === true ? 1 : 0;
  return only<Numeric>(
    isNumeric,
    (value) => side * compareValues(value, limit) >= least && isNotANumber(value) === isNotANumber(limit),
  );
};

const exclusive = (boundName: string) => (keyword: Keyword) => {
  if (keyword.schema.get(boundName) === undefined) throw keyword.invalid(`needs '${boundName}'`);
  keyword.as(isBoolean, 'a boolean');
  return undefined;
};

function sizeBounds<T extends Value>(noun: string, is: (value: Value) => value is T, sizeOf: (value: T) => number) {
  const within = (side: 1 | -1) => (keyword: Keyword) => {
    const limit = keyword.count();
    return only(is, (value) => side * (sizeOf(value) - limit) >= 0);
  };
  return { [`min${noun}`]: within(1), [`max${noun}`]: within(-1) };
}

const codePointCount = (text: string): number => text.replace(/[\udc00-\udfff]/g, '').length;

/** Whether a property has a value that passes. Its name is a path, as in a filter, so it may have several values. */
function anyValueOf(name: string, check: Check): Check<Doc> {
  return charged(anyAtPath(splitPath(name), false, (value) => value !== undefined && check(value)));
}

const has = (name: string): Check<Doc> => anyValueOf(name, () => true);

const hasAll = (names: readonly string[]) => only(isDoc, every(names.map(has)));

/** The first value of a property. */
export function propertyOf(doc: Doc, name: string): Value | undefined {
  let first: Value | undefined;
  anyValueOf(name, (value) => {
    first = value;
    return true;
  })(doc);
  return first;
}

function propertyCheck(name: string, check: Check): Check<Doc> {
  const [isPresent, passes] = [has(name), anyValueOf(name, check)];
  return (doc) => passes(doc) || !isPresent(doc);
}

function annotation(keyword: Keyword): undefined {
  keyword.as(isString, 'a string');
}

const KEYWORDS: Record<string, (keyword: Keyword) => Check | undefined> = {
  title: annotation,
  description: annotation,
  type: typeCheck,
  bsonType: typeCheck,
  enum(keyword) {
    const keys = new Set(keyword.list().map(unorderedKey));
    return (value) => keys.has(unorderedKey(value));
  },
  allOf: (keyword) => every(keyword.subschemas()),
  anyOf(keyword) {
    const checks = keyword.subschemas();
    return (value) => checks.some((check) => check(value));
  },
  oneOf(keyword) {
    const checks = keyword.subschemas();
    return (value) => checks.filter((check) => check(value)).length === 1;
  },
  not(keyword) {
    const check = keyword.subschema();
    return (value) => !check(value);
  },

  minimum: bound('exclusiveMinimum', 1),
  maximum: bound('exclusiveMaximum', -1),
  exclusiveMinimum: exclusive('minimum'),
  exclusiveMaximum: exclusive('maximum'),
  multipleOf(keyword) {
    const divisor = toDecimal(keyword.as(isNumeric, 'a number'));
    if (compareValues(divisor, 0) <= 0) throw keyword.invalid('must have a positive value');
    return only<Numeric>(isNumeric, (value) => isZero(mod(value, divisor)));
  },

  ...sizeBounds('Length', isString, codePointCount),
  pattern: (keyword) => only(isString, compileRegex(keyword.as(isString, 'a string'), '').test),

  ...sizeBounds('Items', isArray, (array) => array.length),
  uniqueItems: (keyword) => (keyword.as(isBoolean, 'a boolean') ? only(isArray, areDistinct) : undefined),
  items(keyword) {
    const { operand } = keyword;
    const checks = isArray(operand) ? operand.map((schema) => keyword.subschema(schema)) : keyword.subschema();
    return only(isArray, (array) =>
      array.every((item, at) => (Array.isArray(checks) ? checks[at] : checks)?.(item) ?? true),
    );
  },
  additionalItems(keyword) {
    const check = keyword.schemaOrBoolean();
    const items = keyword.schema.get('items');
    return isArray(items) ? only(isArray, (array) => array.slice(items.length).every(check)) : undefined;
  },

  ...sizeBounds('Properties', isDoc, (doc) => doc.fields.length),
  required: (keyword) => hasAll(keyword.names()),
  properties(keyword) {
    const checks = keyword.as(isDoc, 'an object').fields.map(([name, of]) => [name, keyword.subschema(of)] as const);
    const plain = new Map(checks.filter(([name]) => !name.includes('.')));
    const nested = every(checks.filter(([name]) => !plain.has(name)).map((entry) => propertyCheck(...entry)));
    return only(isDoc, (doc) => doc.fields.every(([name, value]) => plain.get(name)?.(value) ?? true) && nested(doc));
  },
  patternProperties: (keyword) =>
    every(
      keyword.as(isDoc, 'an object').fields.map(([source, schema]) => {
        const pattern = compileRegex(source, '');
        const check = keyword.subschema(schema);
        return only(isDoc, (doc) => doc.fields.every(([name, value]) => !pattern.test(name) || check(value)));
      }),
    ),
  additionalProperties(keyword) {
    const check = keyword.schemaOrBoolean();
    const names = new Set(keyword.siblingNames('properties'));
    const patterns = keyword.siblingNames('patternProperties').map((source) => compileRegex(source, ''));
    const isKnown = (name: string) => names.has(name) || patterns.some((pattern) => pattern.test(name));
    return only(isDoc, (doc) => doc.fields.every(([name, value]) => isKnown(name) || check(value)));
  },
  dependencies: (keyword) =>
    every(
      keyword.as(isDoc, 'an object').fields.map(([name, needs]) => {
        const check = isArray(needs) ? hasAll(keyword.names(needs)) : keyword.subschema(needs);
        const isPresent = has(name);
        return only(isDoc, (doc) => !isPresent(doc) || check(doc));
      }),
    ),
};

const every =
  <T extends Value>(checks: readonly Check<T>[]): Check<T> =>
  (value) =>
    checks.every((check) => check(value));

/** `undefined` for a keyword that checks nothing by itself. */
export function compileKeyword(name: string, operand: Value, schema: Doc): Check | undefined {
  const keyword = new Keyword(name, operand, schema);
  if (!Object.hasOwn(KEYWORDS, name)) throw keyword.invalid('is unknown or not supported');
  return KEYWORDS[name]?.(keyword);
}

export function compileSchema(schema: Doc): Check {
  return charged(every(schema.fields.flatMap(([name, operand]) => compileKeyword(name, operand, schema) ?? [])));
}

/** JSON Schema draft 4 as MongoDB has it: with `bsonType`, and without references, `format` or `default`. */
export function compileJsonSchema(schema: Value): Test {
  if (!isDoc(schema)) throw new CommandError('TypeMismatch', '$jsonSchema must be an object');
  const check = compileSchema(schema);
  return (subject) => check(subject as Doc);
}
