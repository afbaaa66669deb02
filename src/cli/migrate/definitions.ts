import { Type } from '../../engine/base/bson/value.js';
import { fieldOf, fieldsOf, type RawField, type RawValue, stringOf } from '../ejson/raw.js';
import { rawOf, toDriverValue } from '../ejson/values.js';
import { toJson } from '../ejson/write.js';

// Two servers may list one definition in different words: 1 or 1.0, `sparse: 1` or `true`, a default spelled out or
// left out. These functions compare what the options of a collection, or of an index, mean.

/** They tune MongoDB's own storage, and do nothing in Tesela. */
export const STORAGE_OPTIONS = new Set(['storageEngine', 'indexOptionDefaults']);

const MEANINGLESS = new Set([
  ...STORAGE_OPTIONS,
  ...['v', 'ns', 'background', 'dropDups', 'flags', 'autoIndexId', 'textIndexVersion', '2dsphereIndexVersion'],
]);
const FLAGS = new Set(['unique', 'sparse', 'hidden', 'prepareUnique', 'capped']);
const NUMBER_TYPES = new Set<number>([Type.int, Type.long, Type.double, Type.decimal]);

/** The options that can be changed in place, each with what it means to leave it out. */
export const DEFAULTS: ReadonlyMap<string, RawValue> = new Map(
  Object.entries({
    validator: {},
    validationLevel: 'strict',
    validationAction: 'error',
    changeStreamPreAndPostImages: { enabled: false },
    max: 2 ** 31 - 1,
  }).map(([name, value]) => [name, rawOf(value)]),
);

/** JSON in which equal numbers look the same. */
function canonical(value: RawValue): string {
  if (NUMBER_TYPES.has(value.type)) return String(toDriverValue(value));
  if (value.type === Type.array) return `[${fieldsOf(value).map(canonical)}]`;
  return value.type === Type.object ? canonicalFields(fieldsOf(value)) : toJson(value);
}

const canonicalFields = (fields: readonly RawField[]): string =>
  `{${fields.map((field) => `${JSON.stringify(field.name)}:${canonical(field)}`)}}`;

/** Undefined for an option that means the same as leaving it out. */
function meaningOf(option: RawField): string | undefined {
  const { name } = option;
  if (MEANINGLESS.has(name)) return undefined;
  if (name === 'collation') {
    if (stringOf(fieldOf(option, 'locale')) === 'simple') return undefined;
    // The version is that of the server's ICU.
    return canonicalFields(fieldsOf(option).filter((field) => field.name !== 'version'));
  }
  const text = canonical(option);
  if (FLAGS.has(name)) return text === 'false' || text === '0' ? undefined : 'true';
  const usual = DEFAULTS.get(name);
  return usual && text === canonical(usual) ? undefined : text;
}

/** An option whose meaning differs, with its value on each side that has one. */
export interface OptionDifference {
  readonly name: string;
  readonly source: string | undefined;
  readonly target: string | undefined;
}

export function differingOptions(source: RawValue, target: RawValue): OptionDifference[] {
  const meaningsOf = (options: RawValue) =>
    new Map(fieldsOf(options).map((option) => [option.name, meaningOf(option)]));
  const [inSource, inTarget] = [meaningsOf(source), meaningsOf(target)];
  return [...new Set([...inSource.keys(), ...inTarget.keys()])]
    .map((name) => ({ name, source: inSource.get(name), target: inTarget.get(name) }))
    .filter(({ source, target }) => source !== target);
}
