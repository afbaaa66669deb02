import { CommandError, unsupported } from '../errors.js';
import { Doc } from './document.js';
import { type Fold, foldFor } from './folding.js';
import { Double, typeName, type Value } from './value.js';

export interface Collation {
  /** With every default filled in, as `listCollections` shows it. */
  readonly spec: Doc;
  compare(a: string, b: string): number;
  /** What an index keeps of a string: the same for equal ones, and in no useful order. */
  readonly fold: Fold;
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
const cache = new Map<string, Collation | undefined>();

/** `undefined` stands for binary comparison, which is what an absent, empty or `simple` collation asks for. */
export function parseCollation(spec: Value | undefined): Collation | undefined {
  if (spec === undefined || spec === null) return undefined;
  if (!(spec instanceof Doc)) {
    throw new CommandError('TypeMismatch', `collation must be an object, not ${typeName(spec)}`);
  }
  if (spec.isEmpty) return undefined;
  const id = spec.toBytes().toString('latin1');
  if (!cache.has(id)) {
    if (cache.size >= CACHED_COLLATIONS_MAX) cache.clear();
    cache.set(id, build(spec));
  }
  return cache.get(id);
}

function build(spec: Doc): Collation | undefined {
  checkTypes(spec);
  const locale = spec.get('locale') as string | undefined;
  if (locale === undefined) {
    throw new CommandError('IDLFailedToParse', "BSON field 'collation.locale' is missing but a required field");
  }
  if (locale === 'simple') {
    if (spec.fields.length === 1) return undefined;
    throw new CommandError('FailedToParse', "a collation whose locale is 'simple' takes no other option");
  }
  const tag = languageTag(locale);
  const defaults = new Intl.Collator(tag).resolvedOptions();
  const backwards = locale === 'fr_CA';
  const options = {
    locale,
    caseLevel: spec.get('caseLevel') === true,
    caseFirst: choice(spec, 'caseFirst', ['off', 'upper', 'lower'], defaults.caseFirst === 'upper' ? 'upper' : 'off'),
    strength: strengthOf(spec.get('strength') ?? 3),
    numericOrdering: spec.get('numericOrdering') === true,
    alternate: choice(spec, 'alternate', ALTERNATES, defaults.ignorePunctuation ? 'shifted' : 'non-ignorable'),
    maxVariable: choice(spec, 'maxVariable', ['punct', 'space'], 'punct'),
    normalization: spec.get('normalization') === true,
    backwards: spec.get('backwards') ?? backwards,
    version: spec.get('version') ?? VERSION,
  };
  const { strength, caseLevel, caseFirst } = options;
  const shifted = options.alternate === 'shifted';
  if (options.version !== VERSION) throw new CommandError(161, `the only collation version is ${VERSION}`);
  if (caseFirst !== 'off' && spec.get('caseFirst') && strength < 3 && !caseLevel) {
    throw new CommandError('BadValue', "'caseFirst' needs 'caseLevel' or a 'strength' above 2");
  }
  if (spec.get('backwards') === true && strength === 1) {
    throw new CommandError('BadValue', "'backwards' needs a 'strength' above 1");
  }
  if (options.backwards !== backwards) throw unsupported("the collation option 'backwards'");
  if (shifted && options.maxVariable === 'space') throw unsupported("the collation option maxVariable: 'space'");
  if (shifted && strength > 3) throw unsupported("the collation option alternate: 'shifted' above strength 3");

  const collator = (sensitivity: Intl.CollatorOptions['sensitivity']) =>
    new Intl.Collator(tag, {
      sensitivity,
      numeric: options.numericOrdering,
      caseFirst: caseFirst === 'off' ? 'false' : caseFirst,
      ignorePunctuation: shifted,
    }).compare;
  // Each level only breaks the ties of those before it.
  const levels = [];
  if (strength === 1) levels.push(collator(caseLevel ? 'case' : 'base'));
  else if (caseLevel) levels.push(collator('accent'), collator('case'));
  else if (strength === 2) levels.push(collator('accent'));
  if (strength >= 3) levels.push(collator('variant'));
  if (strength === 5) levels.push(compareDecomposed);
  return {
    spec: Doc.from(options),
    compare: levels.reduce((first, next) => (a, b) => first(a, b) || next(a, b)),
    fold: foldFor(tag, shifted, options.numericOrdering),
  };
}

export const isSameCollation = (a: Collation | undefined, b: Collation | undefined): boolean =>
  a === b || (!!a && !!b && a.spec.toBytes().equals(b.spec.toBytes()));

const ALTERNATES = ['non-ignorable', 'shifted'] as const;

const compareDecomposed = (a: string, b: string): number =>
  Buffer.compare(Buffer.from(a.normalize('NFD')), Buffer.from(b.normalize('NFD')));

function checkTypes(spec: Doc): void {
  for (const [name, value] of spec.fields) {
    const expected = OPTION_TYPES.get(name);
    if (!expected) throw new CommandError('IDLUnknownField', `BSON field 'collation.${name}' is an unknown field.`);
    if (typeName(value).replace(/^(int|long|double)$/, 'number') !== expected) {
      throw new CommandError('TypeMismatch', `BSON field 'collation.${name}' must be a ${expected}`);
    }
  }
}

function choice<T extends string>(spec: Doc, name: string, choices: readonly T[], otherwise: T): T {
  const value = (spec.get(name) ?? otherwise) as T;
  if (choices.includes(value)) return value;
  throw new CommandError('BadValue', `BSON field 'collation.${name}' must be one of ${choices.join(', ')}`);
}

function strengthOf(value: Value): number {
  const strength = Math.trunc(value instanceof Double ? value.value : Number(value));
  if (strength >= 1 && strength <= 5) return strength;
  throw new CommandError('BadValue', "BSON field 'collation.strength' must be from 1 to 5");
}

/** ICU's long names for collation variants, where a language tag has a shorter one. */
const VARIANTS = new Map([
  ['phonebook', 'phonebk'],
  ['traditional', 'trad'],
  ['dictionary', 'dict'],
  ['gb2312han', 'gb2312'],
]);

/** From ICU's `de_AT@collation=phonebook` to `de-AT-u-co-phonebk`. */
function languageTag(locale: string): string {
  const [, name, long] = /^([a-z]{2,3}(?:_[A-Z][a-z]{3})?(?:_[A-Z]{2})?)(?:@collation=(\w{3,12}))?$/.exec(locale) ?? [];
  const tag = name?.replaceAll('_', '-');
  if (!tag || Intl.Collator.supportedLocalesOf(tag).length === 0) {
    throw new CommandError('BadValue', `Field 'locale' is invalid in: { locale: ${JSON.stringify(locale)} }`);
  }
  if (!long) return tag;
  const variant = VARIANTS.get(long) ?? long;
  const tagged = `${tag}-u-co-${variant}`;
  if (/^[a-z\d]{3,8}$/.test(variant) && new Intl.Collator(tagged).resolvedOptions().collation === variant) {
    return tagged;
  }
  throw unsupported(`the collation locale ${JSON.stringify(locale)}`);
}
