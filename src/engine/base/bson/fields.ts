import { CommandError, unsupported } from '../errors.js';
import { Doc, type Field } from './document.js';
import { isNumeric, isZero, wholeNumber } from './numbers.js';
import { isArray, Timestamp, typeName, type Value } from './value.js';

/**
 * Takes typed fields out of a command or an options document. `finish` refuses whatever was not taken, which is
 * how nothing that a client asks for is silently ignored. A null counts as absent, as drivers send it for that.
 */
export class FieldReader {
  /** Those not yet taken. A command has a handful, which a search finds sooner than a Map is built. */
  readonly #remaining: Field[];
  #isPeeking = false;

  /** @param path Names the document in messages, such as `update.updates`. */
  constructor(
    { fields }: Doc,
    private readonly path: string,
  ) {
    const repeated = repeatedName(fields);
    if (repeated !== undefined) throw new CommandError(40413, `BSON field '${path}.${repeated}' is a duplicate field`);
    this.#remaining = fields.slice();
  }

  value(name: string): Value | undefined {
    const remaining = this.#remaining;
    let at = 0;
    while (at < remaining.length && (remaining[at] as Field)[0] !== name) at++;
    const value = remaining[at]?.[1];
    if (value !== undefined && !this.#isPeeking) {
      for (; at + 1 < remaining.length; at++) remaining[at] = remaining[at + 1] as Field;
      remaining.pop();
    }
    return value ?? undefined;
  }

  /** What `look` reads is left to be taken later, so both see the same values. */
  peek<T>(look: () => T): T {
    this.#isPeeking = true;
    try {
      return look();
    } finally {
      this.#isPeeking = false;
    }
  }

  string(name: string): string | undefined {
    return this.#typed(name, 'string', (value) => (typeof value === 'string' ? value : undefined));
  }

  document(name: string): Doc | undefined {
    return this.#typed(name, 'object', (value) => (value instanceof Doc ? value : undefined));
  }

  array(name: string): readonly Value[] | undefined {
    return this.#typed(name, 'array', (value) => (isArray(value) ? value : undefined));
  }

  documents(name: string): readonly Doc[] | undefined {
    const isDocuments = (value: Value): value is Doc[] => isArray(value) && value.every((item) => item instanceof Doc);
    return this.#typed(name, 'array of objects', (value) => (isDocuments(value) ? value : undefined));
  }

  timestamp(name: string): Timestamp | undefined {
    return this.#typed(name, 'timestamp', (value) => (value instanceof Timestamp ? value : undefined));
  }

  /** A number counts too. */
  flag(name: string): boolean | undefined {
    return this.#typed(name, 'bool', (value) => {
      if (typeof value === 'boolean') return value;
      return isNumeric(value) ? !isZero(value) : undefined;
    });
  }

  /** A whole number of any type, zero or more. One too large to be exact is as good as the largest that is. */
  count(name: string): number | undefined {
    const value = this.#typed(name, 'number', (found) => (isNumeric(found) ? found : undefined));
    if (value === undefined) return undefined;
    const whole = typeof value === 'bigint' ? Number(value) : wholeNumber(value);
    if (whole !== undefined && whole >= 0) return Math.min(whole, Number.MAX_SAFE_INTEGER);
    throw new CommandError('BadValue', `BSON field '${this.path}.${name}' must be a whole number, zero or more`);
  }

  choice<const T extends string>(name: string, choices: readonly T[]): T | undefined {
    const value = this.string(name) as T | undefined;
    if (value === undefined || choices.includes(value)) return value;
    const expected = choices.join(', ');
    throw new CommandError(
      'BadValue',
      `Enumeration value '${value}' for field '${this.path}.${name}' is not one of ${expected}`,
    );
  }

  /** For `reader.string('x') ?? reader.missing('x')`. */
  missing(name: string): never {
    throw new CommandError('IDLFailedToParse', `BSON field '${this.path}.${name}' is missing but a required field`);
  }

  /** Takes fields that change nothing here, such as `comment`. */
  accept(...names: string[]): void {
    for (const name of names) this.value(name);
  }

  /** Refuses options that MongoDB has and Tesela lacks, unless they are switched off. */
  refuse(...names: string[]): void {
    for (const name of names) {
      const value = this.value(name);
      if (value !== undefined && value !== false) throw unsupported(`the option ${this.path}.${name}`);
    }
  }

  /** Takes all that is left. */
  rest(): Field[] {
    const rest = this.#remaining.splice(0);
    return rest;
  }

  finish(): void {
    for (const [name] of this.#remaining) {
      throw new CommandError('IDLUnknownField', `BSON field '${this.path}.${name}' is an unknown field.`);
    }
  }

  #typed<T>(name: string, expected: string, convert: (value: Value) => T | undefined): T | undefined {
    const value = this.value(name);
    if (value === undefined) return undefined;
    const converted = convert(value);
    if (converted !== undefined) return converted;
    throw new CommandError(
      'TypeMismatch',
      `BSON field '${this.path}.${name}' is the wrong type '${typeName(value)}', expected type '${expected}'`,
    );
  }
}

const PAIRWISE_FIELDS_MAX = 24;

function repeatedName(fields: readonly Field[]): string | undefined {
  if (fields.length > PAIRWISE_FIELDS_MAX) {
    const seen = new Set<string>();
    return fields.find(([name]) => seen.size === seen.add(name).size)?.[0];
  }
  for (let at = 1; at < fields.length; at++) {
    const [name] = fields[at] as Field;
    for (let earlier = 0; earlier < at; earlier++) if ((fields[earlier] as Field)[0] === name) return name;
  }
  return undefined;
}
