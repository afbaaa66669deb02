import { type Collation, parseCollation } from '../../../base/bson/collation.js';
import { Doc, type Fields } from '../../../base/bson/document.js';
import { formatValue } from '../../../base/bson/format.js';
import { isNumeric, toNumber, wholeNumber } from '../../../base/bson/numbers.js';
import type { Value } from '../../../base/bson/value.js';
import { CommandError, unsupported } from '../../../base/errors.js';
import { checkKeyCount } from '../../footprint.js';
import { type Condition, type Path, splitPath } from '../../match/condition.js';
import { isTrue, parseFilter, withoutExpr } from '../../match/parse.js';
import type { KeyField } from '../../sort.js';
import { flatOptions, sphereOptions } from './geo-spec.js';
import { cannotCreate, typed } from './options.js';
import { normalizeTextSpec, SCORE_FIELD, TERM_FIELD } from './text-spec.js';

const invalidOption = (problem: string) => new CommandError('InvalidIndexSpecificationOption', problem);

const OPTIONS = new Set(
  `v key name unique prepareUnique sparse hidden partialFilterExpression expireAfterSeconds collation background
  weights default_language language_override textIndexVersion
  2dsphereIndexVersion coarsestIndexedLevel finestIndexedLevel bits min max`.split(/\s+/),
);
/** Dumps carry these. MongoDB has stopped reading the first two, and the last only tunes its own storage. */
const INERT_OPTIONS = new Set(['ns', 'dropDups', 'storageEngine']);
const UNSUPPORTED_OPTIONS = /^(bucketSize|wildcardProjection|columnstoreProjection|clustered)$/;

const SIMPLE_COLLATION = Doc.from({ locale: 'simple' });
const TTL_SECONDS_MAX = 2 ** 31 - 1;

const isKnownOption = (name: string): boolean =>
  OPTIONS.has(name) || INERT_OPTIONS.has(name) || UNSUPPORTED_OPTIONS.test(name);

/** Leaves out the options that MongoDB itself does not know, as `ignoreUnknownIndexOptions` asks. */
export const withoutUnknownOptions = (spec: Doc): Doc => Doc.of(spec.fields.filter(([name]) => isKnownOption(name)));

/** Checks a specification as `createIndexes` does, and returns it as `listIndexes` shows it. */
export function normalizeSpec(spec: Doc, collectionCollation: Collation | undefined): Doc {
  const key = typed(spec, 'key', 'object') as Doc | undefined;
  const name = typed(spec, 'name', 'string') as string | undefined;
  if (!key) throw new CommandError('FailedToParse', "The 'key' field is a required property of an index specification");
  const kind = kindOf(key);
  const fields = parseKeyPattern(key);
  for (const [option] of spec.fields) {
    if (UNSUPPORTED_OPTIONS.test(option)) throw unsupported(`the index option '${option}'`);
    if (!isKnownOption(option)) {
      throw invalidOption(`The field '${option}' is not valid for an index specification`);
    }
  }
  if (name === undefined) {
    throw new CommandError('FailedToParse', "The 'name' field is a required property of an index specification");
  }
  if (name === '' || name.includes('\0')) throw cannotCreate('an index name cannot be empty or hold a null byte');
  if (name === '*') throw new CommandError('BadValue', "The index name '*' is not valid");
  const version = spec.get('v') ?? 2;
  if (!isNumeric(version)) throw new CommandError('TypeMismatch', "The field 'v' must be a number");
  if (![1, 2].includes(wholeNumber(version) ?? 0)) {
    throw cannotCreate(`there is no index version ${formatValue(version)}`);
  }

  const given = typed(spec, 'collation', 'object') as Doc | undefined;
  if (given?.isEmpty) throw new CommandError('BadValue', "The field 'collation' cannot be an empty object");
  const collation = given ? parseCollation(given) : collectionCollation;
  if (collation && (kind === 'text' || kind === '2d')) {
    throw cannotCreate(`A ${kind} index does not support a collation; give it the collation { locale: 'simple' }`);
  }
  const ofKind = normalizeByKind(kind, spec, key);
  const options = {
    background: flag(spec, 'background'),
    unique: flag(spec, 'unique') || undefined,
    prepareUnique: flag(spec, 'prepareUnique') || undefined,
    sparse: flag(spec, 'sparse'),
    hidden: flag(spec, 'hidden') || undefined,
    partialFilterExpression: typed(spec, 'partialFilterExpression', 'object'),
    expireAfterSeconds: timeToLive(spec.get('expireAfterSeconds'), fields),
    // Left unsaid, a simple collation would be read back as the collection's.
    collation: collation?.spec ?? (collectionCollation && SIMPLE_COLLATION),
  };
  if (isIdPattern(key)) {
    const option = spec.fields.find(([option]) => !/^(v|key|name|ns|collation|background)$/.test(option));
    if (option) throw invalidOption(`The field '${option[0]}' is not valid for an _id index specification`);
    if (fields[0]?.descending) throw new CommandError('BadValue', "The field 'key' for an _id index must be {_id: 1}");
  } else if (name === '_id_') {
    throw new CommandError('BadValue', "The index name '_id_' is reserved for the _id index");
  }
  if (options.unique && options.prepareUnique) throw cannotCreate('cannot mix "unique" and "prepareUnique" options');
  if ((options.unique || options.prepareUnique) && isHashed(key)) {
    throw new CommandError(16764, 'a hashed index cannot be unique; use an ascending one');
  }
  const isPlain =
    !(options.unique || options.prepareUnique || options.sparse) && options.expireAfterSeconds === undefined;
  if (!isPlain && kind !== 'text' && wildcardRootOf(fields))
    throw cannotCreate('a wildcard index cannot be unique, sparse or expiring');
  if (options.partialFilterExpression) {
    if (options.sparse) throw cannotCreate('cannot mix "partialFilterExpression" and "sparse" options');
    checkPartial(withoutExpr(parseFilter(options.partialFilterExpression as Doc), 'a partial index'));
  }
  return Doc.from({ v: 2, key: ofKind.key, name, ...options, ...ofKind.options });
}

/** An `ordered` index keeps the values of its fields. The others keep terms, or the cells of geometry. */
export type IndexKind = 'ordered' | 'text' | '2d' | '2dsphere';

export function kindOf(key: Doc): IndexKind {
  const [type, other] = new Set(
    key.fields.map(([, direction]) => direction).filter((each) => typeof each === 'string'),
  );
  if (other !== undefined) throw cannotCreate("Can't use more than one index plugin for a single index.");
  return type === 'text' || type === '2d' || type === '2dsphere' ? type : 'ordered';
}

/** As in MongoDB, the options of another kind of index are dropped, except for weights. */
function normalizeByKind(kind: IndexKind, spec: Doc, key: Doc): { key: Doc; options: Fields } {
  if (kind === 'text') return normalizeTextSpec(spec, key);
  if (spec.get('weights') !== undefined) throw cannotCreate("'weights' can only be specified with text indexes");
  const languages = {
    default_language: typed(spec, 'default_language', 'string'),
    language_override: typed(spec, 'language_override', 'string'),
  };
  const geospatial = kind === '2d' ? flatOptions(spec, key) : kind === '2dsphere' ? sphereOptions(spec) : {};
  return { key, options: { ...languages, ...geospatial } };
}

export const isIdPattern = (key: Doc): boolean => key.fields.length === 1 && isNumeric(key.get('_id'));

const WILDCARD = '$**';

/** The path under which a wildcard index holds every value. */
export const wildcardRootOf = ([field]: readonly KeyField[]): Path | undefined =>
  field?.path.at(-1) === WILDCARD ? field.path.slice(0, -1) : undefined;

/** A hashed field is kept in ascending order, which answers every query that a hash could. */
export const isHashed = (key: Doc): boolean => key.fields.some(([, direction]) => direction === 'hashed');

export function parseKeyPattern(key: Doc): readonly KeyField[] {
  if (key.isEmpty) throw cannotCreate('Index keys cannot be empty');
  checkKeyCount(key.fields.length);
  return key.fields.map(([name, direction]) => {
    if (direction === 'columnstore') throw unsupported('columnstore indexes');
    const path = splitPath(name);
    if (name === WILDCARD && direction === 'text') return { name, path, descending: false };
    const isSpecial = typeof direction === 'string' && /^(text|2d|2dsphere)$/.test(direction);
    const isWildcard = path.at(-1) === WILDCARD && !isSpecial;
    if (isWildcard && key.fields.length > 1) throw unsupported('compound wildcard indexes');
    if (isWildcard && direction === 'hashed') throw cannotCreate('a wildcard index cannot be hashed');
    const sign = isNumeric(direction) ? toNumber(direction) : Number(isSpecial || direction === 'hashed');
    if (!sign) {
      throw cannotCreate(`The direction of '${name}' must be a number other than 0, not ${formatValue(direction)}`);
    }
    const names = isWildcard ? path.slice(0, -1) : path;
    if (names.some((part, at) => part === '' || (at === 0 ? /^\$/ : /^\$(?!(id|ref|db)$)/).test(part))) {
      throw cannotCreate(`The index key '${name}' has a field name that is empty or starts with '$'`);
    }
    return { name, path, descending: sign < 0 || (name === SCORE_FIELD && key.get(TERM_FIELD) === 'text') };
  });
}

function flag(spec: Doc, name: string): boolean | undefined {
  const value = spec.get(name);
  return isNumeric(value) ? isTrue(value) : (typed(spec, name, 'bool') as boolean | undefined);
}

function timeToLive(value: Value | undefined, fields: readonly KeyField[]): number | undefined {
  if (value === undefined) return undefined;
  const seconds = isNumeric(value) ? Math.trunc(toNumber(value)) : Number.NaN;
  if (!(seconds >= 0 && seconds <= TTL_SECONDS_MAX)) {
    throw cannotCreate(`'expireAfterSeconds' must be from 0 to ${TTL_SECONDS_MAX}, not ${formatValue(value)}`);
  }
  if (fields.length > 1) {
    throw cannotCreate('TTL indexes are single-field indexes, compound indexes do not support TTL');
  }
  return seconds | 0;
}

function checkPartial(condition: Condition): void {
  if (condition.op === '$and' || condition.op === '$or') condition.clauses.forEach(checkPartial);
  else if (!/^\$(eq|lte?|gte?|in|exists|type|geoWithin|geoIntersects)$/.test(condition.op)) {
    throw cannotCreate(`Expression not supported in partial index: ${condition.op === '$nor' ? '$not' : condition.op}`);
  }
}
