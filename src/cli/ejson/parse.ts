import { BSON, BSONRegExp, Double, Int32, Long } from 'mongodb';
import { Failure } from '../failure.js';

/** A document that keeps its fields in order, which an object does not. The driver serializes it as it stands. */
export type Fields = Map<string, unknown>;

export const isFields = (value: unknown): value is Fields => value instanceof Map;

/** Deeper than any command that a node accepts. */
const DEPTH_MAX = 200;

const BLANK = /(?:\s+|\/\/.*|\/\*[\s\S]*?\*\/)*/y;
const STRING = /"[^"\\]*(?:\\.[^"\\]*)*"|'[^'\\]*(?:\\.[^'\\]*)*'/y;
const NUMBER = /-?(?:(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?|Infinity)|NaN/y;
const REGEX = /\/(?:[^/\\[\n]|\\.|\[(?:[^\]\\\n]|\\.)*\])+\/[a-z]*/y;
const NAME = /[\p{L}\p{N}_$.]+/uy;

const CONSTANTS = new Map<string, unknown>([
  ['true', true],
  ['false', false],
  ['null', null],
]);

/** Extended JSON's wrappers, each with the mongosh constructors that stand for it. */
const WRAPPERS = new Map(
  Object.entries({
    $binary: [],
    $code: [],
    $date: ['ISODate', 'Date'],
    $maxKey: ['MaxKey'],
    $minKey: ['MinKey'],
    $numberDecimal: ['NumberDecimal', 'Decimal128'],
    $numberDouble: ['Double'],
    $numberInt: ['NumberInt', 'Int32'],
    $numberLong: ['NumberLong', 'Long'],
    $oid: ['ObjectId'],
    $regularExpression: [],
    $symbol: [],
    $timestamp: ['Timestamp'],
    $uuid: ['UUID'],
  }),
);

/** The content of a wrapper as the library takes it. */
function toPlain(value: unknown): unknown {
  if (isFields(value)) return Object.fromEntries([...value].map(([name, field]) => [name, toPlain(field)]));
  if (value instanceof Long) return Number(value.toString());
  return value instanceof Int32 || value instanceof Double ? value.value : value;
}

/** The library reads `{"$numberInt": "x"}` as 0 and wraps a long that is too big, so numbers are checked here. */
function toWrappedNumber(wrapper: string, text: string): unknown {
  if (wrapper === '$numberLong') return Long.fromStringStrict(text);
  if (wrapper === '$numberInt') return Int32.fromString(text);
  return wrapper === '$numberDouble' ? Double.fromString(text) : BSON.Decimal128.fromString(text);
}

function unwrap(wrapper: string, fields: Fields): unknown {
  if (wrapper.startsWith('$number')) return toWrappedNumber(wrapper, String(fields.get(wrapper)));
  const value: unknown = BSON.EJSON.deserialize(toPlain(fields) as BSON.Document, { relaxed: true });
  if (value instanceof Date && Number.isNaN(value.getTime())) throw new Error('it is not an ISO 8601 date');
  return value;
}

function toNumber(text: string): unknown {
  if (/^-?\d+$/.test(text)) {
    const integer = BigInt(text);
    if (BigInt.asIntN(32, integer) === integer) return new Int32(Number(integer));
    if (BigInt.asIntN(64, integer) === integer) return Long.fromBigInt(integer);
  }
  return new Double(Number(text));
}

class Parser {
  #at = 0;

  constructor(readonly text: string) {}

  whole(): unknown {
    this.#advance(0);
    const value = this.#value(0);
    this.#skip(';');
    if (this.#at < this.text.length) throw this.#expected('the end');
    return value;
  }

  #value(depth: number): unknown {
    if (depth > DEPTH_MAX) throw this.#problem(`More than ${DEPTH_MAX} levels of nesting`);
    if (this.#skip('{')) return this.#document(depth);
    if (this.#skip('[')) return this.#list(']', () => this.#value(depth + 1));
    const string = this.#string();
    if (string !== undefined) return string;
    const number = this.#take(NUMBER);
    if (number) return toNumber(number);
    const regex = this.#take(REGEX);
    if (regex) {
      const slash = regex.lastIndexOf('/');
      return this.#checked('regular expression', () => new BSONRegExp(regex.slice(1, slash), regex.slice(slash + 1)));
    }
    return this.#named(depth);
  }

  #document(depth: number): unknown {
    const fields: Fields = new Map();
    this.#list('}', () => {
      const name = this.#string() ?? this.#take(NAME);
      if (name === undefined) throw this.#expected('a field name');
      if (fields.has(name)) throw this.#problem(`The field "${name}" is given twice`);
      if (!this.#skip(':')) throw this.#expected('":"');
      fields.set(name, this.#value(depth + 1));
    });
    const [first = ''] = fields.keys();
    if (!WRAPPERS.has(first)) return fields;
    if (fields.size > 1 && first !== '$code') throw this.#problem(`${first} takes no other field beside it`);
    return this.#checked(first, () => unwrap(first, fields));
  }

  #named(depth: number): unknown {
    const start = this.#at;
    this.#take(/new\s/y);
    const name = this.#take(NAME) ?? '';
    if (CONSTANTS.has(name)) return CONSTANTS.get(name);
    const [wrapper] = [...WRAPPERS].find(([, names]) => names.some((known) => known === name)) ?? [];
    if (!wrapper) {
      this.#at = start;
      throw this.#expected('a value (text goes in straight quotes)');
    }
    const [first, second] = this.#skip('(') ? this.#list(')', () => this.#value(depth + 1)) : [];
    if (first === undefined && !name.endsWith('Key')) throw this.#problem(`${name} needs a value`);
    const content = second === undefined ? (first ?? 1) : new Map(Object.entries({ t: first, i: second }));
    return this.#checked(name, () => unwrap(wrapper, new Map([[wrapper, content]])));
  }

  #list<Item>(closing: string, item: () => Item): Item[] {
    const items: Item[] = [];
    while (!this.#skip(closing)) {
      items.push(item());
      if (!this.#skip(',') && this.text[this.#at] !== closing) throw this.#expected(`"," or "${closing}"`);
    }
    return items;
  }

  #string(): string | undefined {
    const quoted = this.#take(STRING);
    const asJson = (match: string): string => (match === '"' ? '\\"' : match === "\\'" ? "'" : match);
    return quoted && this.#checked('string', () => JSON.parse(`"${quoted.slice(1, -1).replace(/\\.|"/g, asJson)}"`));
  }

  /** Takes the next token if it matches, and the blanks and comments after it. */
  #take(pattern: RegExp): string | undefined {
    pattern.lastIndex = this.#at;
    const taken = pattern.exec(this.text)?.[0];
    if (taken !== undefined) this.#advance(taken.length);
    return taken;
  }

  #skip(punctuation: string): boolean {
    const isNext = this.text[this.#at] === punctuation;
    if (isNext) this.#advance(1);
    return isNext;
  }

  #advance(length: number): void {
    BLANK.lastIndex = this.#at + length;
    BLANK.test(this.text);
    this.#at = BLANK.lastIndex;
  }

  #checked<Value>(kind: string, make: () => Value): Value {
    try {
      return make();
    } catch (error) {
      throw this.#problem(`Bad ${kind} (${(error as Error).message})`);
    }
  }

  #expected(what: string): Failure {
    const found = this.text.slice(this.#at, this.#at + 20).split(/[\r\n]/)[0];
    return this.#problem(`Expected ${what} but found ${found ? `\`${found}\`` : 'the end'}`);
  }

  #problem(what: string): Failure {
    const lines = this.text.slice(0, this.#at).split(/\r\n|\r|\n/);
    return new Failure(
      'usage',
      `${what}, at line ${lines.length}, column ${(lines.at(-1)?.length ?? 0) + 1}.`,
      `Write Extended JSON, quoted for the shell: '{"total": {"$gt": 100}}'.`,
    );
  }
}

/**
 * Reads Extended JSON, also as it is typed in mongosh: bare names, single quotes, comments, `ObjectId('…')`.
 * `JSON.parse` will not do, because it rounds long integers and reorders numeric field names.
 */
export const parseJson = (text: string): unknown => new Parser(text).whole();
