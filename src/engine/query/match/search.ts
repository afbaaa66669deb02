import { Doc } from '../../base/bson/document.js';
import { isArray, type Value } from '../../base/bson/value.js';
import { CommandError } from '../../base/errors.js';
import type { Environment } from '../environment.js';
import { isNearOperator } from '../geo/near.js';
import { type MetadataName, mentionsMetadata } from '../metadata.js';
import { TextFields } from '../text/fields.js';
import { TextSearch } from '../text/search.js';
import { type Condition, conjunctsOf, type NearCondition, operatorsIn, type SearchCondition } from './condition.js';
import { badValue } from './operands.js';
import { anyAtPath, type Test } from './traverse.js';

// `$text` and `$near` are searches: they need an index, and so may stand only in a filter on a collection.

/**
 * Holds the index that answers the search. As a variable it goes wherever the filter does, to other nodes too. No
 * expression can name it.
 */
const INDEX_VARIABLE = 'search.index';

export const withSearchIndex = (env: Environment, spec: Doc): Environment => ({
  collation: env.collation,
  variables: new Map(env.variables).set(INDEX_VARIABLE, spec),
});

/** Which search a filter has, if any. This runs for every query, and so only glances at the filter. */
export function searchIn(filter: Doc): SearchCondition['op'] | undefined {
  for (const [name, value] of filter.fields) {
    if (name === '$text') return name;
    if (name === '$and' || name === '$or' || name === '$nor') {
      for (const clause of isArray(value) ? value : []) {
        const found = clause instanceof Doc ? searchIn(clause) : undefined;
        if (found) return found;
      }
    } else if (value instanceof Doc && isNearOperator(value.fields[0]?.[0])) return '$near';
  }
  return undefined;
}

/** What `$meta` may read of the documents that a search finds. */
export const METADATA_BY_SEARCH: Record<SearchCondition['op'], readonly MetadataName[]> = {
  $text: ['textScore'],
  $near: ['geoNearDistance', 'geoNearPoint'],
};

/** The environment for a query's projection and sort, in which they can read metadata if they ask for it. */
export function withMetadataOf(env: Environment, filter: Doc, ...specs: readonly (Doc | undefined)[]): Environment {
  const search = specs.some(mentionsMetadata) ? searchIn(filter) : undefined;
  return search ? { ...env, metadata: METADATA_BY_SEARCH[search] } : env;
}

export const isSearch = (condition: Condition): condition is SearchCondition =>
  condition.op === '$text' || condition.op === '$near';

/** Throws if there are several, or if it stands where no index could answer it. */
export function soleSearchOf(condition: Condition): SearchCondition {
  const [search, other] = operatorsIn(condition).filter(isSearch) as [SearchCondition, ...SearchCondition[]];
  if (other && other.op !== search.op) throw badValue('text and geoNear not allowed in same query');
  if (other) throw badValue(`Too many ${search.op === '$text' ? 'text' : 'geoNear'} expressions`);
  if (search.op === '$near' && !conjunctsOf(condition).includes(search)) throw nearIsNested();
  if (isNegated(search, condition)) throw badValue('text expression not allowed in nor');
  return search;
}

const isNegated = (search: SearchCondition, within: Condition): boolean =>
  within.op === '$nor'
    ? operatorsIn(within).includes(search)
    : 'clauses' in within && within.clauses.some((clause) => isNegated(search, clause));

export const nearIsNested = (): CommandError => badValue('geo $near must be top-level expr');

export const searchNotAllowed = ({ op }: Pick<SearchCondition, 'op'>): CommandError =>
  op === '$text'
    ? badValue('$text is not allowed in this context')
    : new CommandError(
        5626500,
        '$geoNear, $near, and $nearSphere are not allowed in this context, as they sort. Consider $geoWithin',
      );

export function searchTest(condition: SearchCondition, env: Environment): Test {
  const index = env.variables.get(INDEX_VARIABLE);
  if (!(index instanceof Doc)) throw searchNotAllowed(condition);
  if (condition.op === '$text') {
    const search = new TextSearch(condition.query, new TextFields(index));
    return (subject) => search.matches(subject as Doc);
  }
  const { distanceMin, distanceMax } = condition.near;
  const nearestOf = nearestReader(condition);
  return (subject) => {
    const distance = nearestOf(subject as Doc)?.distance;
    return distance !== undefined && distance >= distanceMin && distance <= distanceMax;
  };
}

export interface Nearest {
  readonly distance: number;
  readonly location: Value;
}

/** Of a document with several locations, only the nearest counts. */
export function nearestReader({ field, near }: NearCondition): (doc: Doc) => Nearest | undefined {
  let nearest: Nearest | undefined;
  const measure = anyAtPath(field, true, (location = null) => {
    const distance = near.distanceTo(location);
    if (distance !== undefined && (!nearest || distance < nearest.distance)) nearest = { distance, location };
    return false;
  });
  return (doc) => {
    nearest = undefined;
    measure(doc);
    return nearest;
  };
}
