import { Collator, type CollatorOptions } from '../collation/collator.js';
import { rootTable, type Table, tableOf } from '../collation/tables.js';
import { CommandError, unsupported } from '../errors.js';
import { Doc } from './document.js';
import { Double, typeName, type Value } from './value.js';

export interface Collation extends Pick<Collator, 'compare' | 'key'> {
  /** With every default filled in, as `listCollections` shows it. */
  readonly spec: Doc;
  /** The same with no limit on a string's length, for the keys of documents that an earlier release has stored. */
  readonly unlimited?: Collation;
}

/** The ICU release that MongoDB names in every collation. Tools copy it from one server to another. */
const VERSION = '57.1';

const OPTION_TYPES = new Map([
  ['locale', 'string'],
  ['caseLevel', 'bool'],
  ['caseFirst', 'string'],
  ['strength', 'number'],
  ['numericOrdering', 'bool'],
  ['alternate', 'string'],
  ['maxVariable', 'string'],
  ['normalization', 'bool'],
  ['backwards', 'bool'],
  ['version', 'string'],
]);

const CACHED_COLLATIONS_MAX = 256;

/** Most requests repeat one of a few collations, so the result for each is kept. */
function cached(read: (spec: Doc) => Collation | undefined): typeof read {
  const cache = new Map<string, Collation | undefined>();
  return (spec) => {
    const bytes = spec.toBytes().toString('latin1');
    if (!cache.has(bytes)) {
      if (cache.size >= CACHED_COLLATIONS_MAX) cache.clear();
      cache.set(bytes, read(spec));
    }
    return cache.get(bytes);
  };
}

const readGiven = cached((spec) => {
  check(spec);
  return build(spec);
});
const readStored = cached(build);

/** Checks what a client gave. An absent, empty or `simple` collation compares bytes, and is `undefined`. */
export function parseCollation(spec: Value | undefined): Collation | undefined {
  if (spec === undefined || spec === null) return undefined;
  if (!(spec instanceof Doc)) {
    throw new CommandError('TypeMismatch', `collation must be an object, not ${typeName(spec)}`);
  }
  return spec.isEmpty ? undefined : readGiven(spec);
}

/** Reads back a collation's `spec`. It refuses nothing, because some release has already accepted it. */
export const storedCollation = (spec: Value | undefined): Collation | undefined =>
  spec instanceof Doc ? readStored(spec) : undefined;

export const isSameCollation = (a: Collation | undefined, b: Collation | undefined): boolean =>
  a === b || (!!a && !!b && a.spec.toBytes().equals(b.spec.toBytes()));

function build(spec: Doc): Collation | undefined {
  const locale = spec.get('locale') as string;
  if (locale === 'simple') return undefined;
  const [name = '', variant] = splitLocale(locale);
  // Version 1 took whatever locales its Node.js had, and ICU has since dropped a few variants.
  const table = tableOf(name, variant) ?? tableOf(name) ?? rootTable();
  const options = optionsOf(spec, table);
  const collator = new Collator(table, options);
  const limited: Collation = {
    spec: Doc.from({ locale, ...options, version: VERSION }),
    compare: (a, b) => collator.compare(a, b),
    key: (text) => collator.key(text),
  };
  return { ...limited, unlimited: { ...limited, key: (text) => collator.keyOfAnyLength(text) } };
}

function optionsOf(spec: Doc, table: Table): CollatorOptions {
  return {
    caseLevel: spec.get('caseLevel') === true,
    caseFirst: choice(spec, 'caseFirst', ['off', 'upper', 'lower'], table.isUpperFirst ? 'upper' : 'off'),
    strength: strengthOf(spec.get('strength') ?? 3),
    numericOrdering: spec.get('numericOrdering') === true,
    alternate: choice(spec, 'alternate', ['non-ignorable', 'shifted'], table.isShifted ? 'shifted' : 'non-ignorable'),
    maxVariable: choice(spec, 'maxVariable', ['punct', 'space'], 'punct'),
    // The rules of some languages, such as Vietnamese, are wrong for text that has not been normalized.
    normalization: spec.get('normalization') === true || table.normalizes,
    backwards: (spec.get('backwards') as boolean | undefined) ?? table.isBackwards,
  };
}

function check(spec: Doc): void {
  checkTypes(spec);
  const locale = spec.get('locale') as string | undefined;
  if (locale === undefined) {
    throw new CommandError('IDLFailedToParse', "BSON field 'collation.locale' is missing but a required field");
  }
  if (locale === 'simple') {
    if (spec.fields.length === 1) return;
    throw new CommandError('FailedToParse', "a collation whose locale is 'simple' takes no other option");
  }
  const table = checkedTableOf(locale);
  const { strength, caseLevel, caseFirst, backwards } = optionsOf(spec, table);
  if ((spec.get('version') ?? VERSION) !== VERSION) {
    throw new CommandError(161, `the only collation version is ${VERSION}`);
  }
  // A language's own default passes even where it has no effect, so that a listed collation can be given back.
  const isOwnCaseOrder = caseFirst === 'off' || (caseFirst === 'upper' && table.isUpperFirst);
  if (!isOwnCaseOrder && strength < 3 && !caseLevel) {
    throw new CommandError('BadValue', "'caseFirst' needs 'caseLevel' or a 'strength' above 2");
  }
  if (backwards && !table.isBackwards && strength === 1) {
    throw new CommandError('BadValue', "'backwards' needs a 'strength' above 1");
  }
}

function checkTypes(spec: Doc): void {
  for (const [name, value] of spec.fields) {
    const expected = OPTION_TYPES.get(name);
    if (!expected) throw new CommandError('IDLUnknownField', `BSON field 'collation.${name}' is an unknown field.`);
    if (typeName(value).replace(/^(int|long|double)$/, 'number') !== expected) {
      throw new CommandError('TypeMismatch', `BSON field 'collation.${name}' must be a ${expected}`);
    }
  }
}

function checkedTableOf(locale: string): Table {
  const [name, variant] = splitLocale(locale);
  if (name === undefined || !tableOf(name)) {
    throw new CommandError('BadValue', `Field 'locale' is invalid in: { locale: ${JSON.stringify(locale)} }`);
  }
  const table = tableOf(name, variant);
  if (!table) throw unsupported(`the collation locale ${JSON.stringify(locale)}`);
  return table;
}

function choice<const T extends string>(spec: Doc, name: string, choices: readonly T[], otherwise: T): T {
  const value = (spec.get(name) ?? otherwise) as T;
  if (choices.includes(value)) return value;
  throw new CommandError('BadValue', `BSON field 'collation.${name}' must be one of ${choices.join(', ')}`);
}

function strengthOf(value: Value): number {
  const strength = Math.trunc(value instanceof Double ? value.value : Number(value));
  if (strength >= 1 && strength <= 5) return strength;
  throw new CommandError('BadValue', "BSON field 'collation.strength' must be from 1 to 5");
}

const LOCALE = /^([a-z]{2,3}(?:_[A-Z][a-z]{3})?(?:_[A-Z]{2})?(?:_POSIX)?)(?:@collation=(\w{3,12}))?$/;

/** ICU's names for the variants that language tags abbreviate. */
const VARIANTS = new Map([
  ['phonebk', 'phonebook'],
  ['trad', 'traditional'],
  ['dict', 'dictionary'],
]);

/** From `de_AT@collation=phonebook` to `de_AT` and `phonebook`. */
function splitLocale(locale: string): [name: string | undefined, variant: string | undefined] {
  const [, name, variant] = LOCALE.exec(locale) ?? [];
  return [name, variant && (VARIANTS.get(variant) ?? variant)];
}
