import { compareValues } from '../../base/bson/compare.js';
import { formatValue } from '../../base/bson/format.js';
import { encodeKey, type Key } from '../../base/bson/key.js';
import type { Value } from '../../base/bson/value.js';
import { CommandError } from '../../base/errors.js';
import type { Condition } from '../match/condition.js';
import type { IndexDefinition } from './definition.js';
import { cannotCreate } from './specs/options.js';
import { isIdPattern } from './specs/spec.js';

/** An index that differs from another only in these is refused, and not made beside it. */
const SETTINGS = [
  'expireAfterSeconds',
  'hidden',
  'weights',
  'default_language',
  'language_override',
  'bits',
  'min',
  'max',
];

/** What tells indexes apart. Two may share a key pattern if they differ in any of the rest. */
const identityOf = (index: IndexDefinition): Value => [
  index.keyPattern,
  index.unique,
  index.sparse,
  index.collation?.spec ?? null,
  index.partial ? canonicalForm(index.partial, index) : null,
];

const settingsOf = ({ spec }: IndexDefinition): Value => SETTINGS.map((name) => spec.get(name) ?? null);

/** The same for partial filters that differ only in their order, or in how they are spelled. */
function canonicalForm(condition: Condition, index: IndexDefinition): Value {
  const asSet = (values: readonly Value[], keyOf: (value: Value) => Key) =>
    [...new Map(values.map((value) => [keyOf(value), value]))].sort(([a], [b]) => (a < b ? -1 : 1));
  if ('clauses' in condition) {
    const forms = condition.clauses.map((clause) => canonicalForm(clause, index));
    return [condition.op, ...asSet(forms, (form) => encodeKey(form)).map(([, form]) => form)];
  }
  const operands = asSet(operandsOf(condition), (value) => encodeKey(value, false, index.collation));
  return [condition.op, 'path' in condition ? condition.path : null, ...operands.map(([key]) => key)];
}

function operandsOf(condition: Condition): readonly Value[] {
  if (condition.op === '$in') return [...condition.values, ...condition.regexes];
  if (condition.op === '$type') return [...condition.types];
  return 'value' in condition ? [condition.value] : [];
}

/** False if the index is there already. Throws if it clashes with one that is. */
export function isNewIndex(candidate: IndexDefinition, existing: readonly IndexDefinition[]): boolean {
  if (isIdPattern(candidate.keyPattern)) return false;
  const isTwin = (index: IndexDefinition) => compareValues(identityOf(index), identityOf(candidate)) === 0;
  const rival = existing.find((index) => index.name === candidate.name) ?? existing.find(isTwin);
  if (!rival) {
    const text = candidate.text && existing.find((index) => index.text);
    if (text)
      throw cannotCreate(`only one text index per collection allowed, found existing text index "${text.name}"`);
    return true;
  }
  const both = `Requested index: ${formatValue(candidate.spec)}, existing index: ${formatValue(rival.spec)}`;
  if (!isTwin(rival)) {
    throw new CommandError(
      'IndexKeySpecsConflict',
      `An existing index has the same name as the requested index. ${both}`,
    );
  }
  // Frameworks and migration tools tell these cases apart by MongoDB's words.
  const hasSameName = rival.name === candidate.name;
  if (compareValues(settingsOf(rival), settingsOf(candidate)) === 0) {
    if (hasSameName) return false;
    throw new CommandError('IndexOptionsConflict', `Index already exists with a different name: ${rival.name}`);
  }
  const difference = hasSameName ? 'the same name but different options' : 'a different name and options';
  throw new CommandError('IndexOptionsConflict', `An equivalent index already exists with ${difference}. ${both}`);
}
