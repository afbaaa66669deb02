import { Doc, type Field } from '../../../base/bson/document.js';
import { encodeKey, type Key } from '../../../base/bson/key.js';
import { isArray, Regex, UNDEFINED, type Value } from '../../../base/bson/value.js';

/** A stream of more documents than this reads all of its scope's history. */
const KEYS_MAX = 64;

/** The keys of the only documents whose changes can pass a filter on events, if it names so few. */
export function documentKeysOf(filter: Doc): Key[] | undefined {
  for (const field of filter.fields) {
    const keys = keysOfCondition(field);
    if (keys && keys.length <= KEYS_MAX) return keys;
  }
  return undefined;
}

function keysOfCondition([path, condition]: Field): Key[] | undefined {
  if (path === '$and') return (condition as Doc[]).map(documentKeysOf).find(Boolean);
  if (path === '$or') {
    const branches = (condition as Doc[]).map(documentKeysOf);
    return branches.every((keys) => keys !== undefined) ? branches.flat() : undefined;
  }
  if (path !== 'documentKey' && path !== 'documentKey._id') return undefined;
  const operators = condition instanceof Doc && condition.fields[0]?.[0].startsWith('$') ? condition : undefined;
  if (operators?.get('$exists') === false) return [];
  const values = operators ? (operators.get('$in') ?? [operators.get('$eq')]) : [condition];
  const ids = (values as (Value | undefined)[]).map((value) =>
    path === 'documentKey' ? (value instanceof Doc ? value.get('_id') : undefined) : value,
  );
  return ids.every(matchesOnlyItself) ? ids.map((id) => encodeKey(id)) : undefined;
}

const matchesOnlyItself = (value: Value | undefined): value is Value =>
  value !== undefined && value !== null && value !== UNDEFINED && !(value instanceof Regex) && !isArray(value);
