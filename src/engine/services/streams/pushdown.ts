import { Doc, type Field } from '../../base/bson/document.js';
import { encodeKey, type Key } from '../../base/bson/key.js';
import { isNumeric } from '../../base/bson/numbers.js';
import { Binary, isArray, ObjectId, type Value } from '../../base/bson/value.js';

// What a stream's leading $match says without an event being read.

const isLogical = (name: string) => name === '$and' || name === '$or' || name === '$nor';
const branchesOf = (value: Value) => value as readonly Doc[];

/** Whether a condition looks at nothing but an event's namespace and operation. */
function isOnLabels([name, value]: Field): boolean {
  if (isLogical(name)) return branchesOf(value).every((branch) => branch.fields.every(isOnLabels));
  return name === 'operationType' || name === 'ns' || name.startsWith('ns.');
}

export const isOnlyOnLabels = (filter: Doc): boolean => filter.fields.every(isOnLabels);

/** A filter on namespace and operation alone, passed by every event that passes the given one. */
export function labelFilter(filter: Doc): Doc {
  return Doc.of(
    filter.fields.flatMap((field): Field[] => {
      const [name, value] = field;
      if (isOnLabels(field)) return [field];
      return name === '$and' || name === '$or' ? [[name, branchesOf(value).map(labelFilter)]] : [];
    }),
  );
}

/** An event can pass only if its value at the path has one of the keys. */
export interface RequiredValues {
  readonly path: string;
  readonly keys: readonly Key[];
}

const EQUALITY_KEYS_MAX = 64;

const isPlainValue = (value: Value) =>
  typeof value === 'string' ||
  typeof value === 'boolean' ||
  isNumeric(value) ||
  value instanceof ObjectId ||
  value instanceof Binary;

export function requiredValuesOf(filter: Doc): RequiredValues | undefined {
  for (const [path, condition] of filter.fields) {
    if (path === '$and') {
      const found = branchesOf(condition).map(requiredValuesOf).find(Boolean);
      if (found) return found;
    } else if (path.startsWith('fullDocument.') || path.startsWith('documentKey.')) {
      const isOperators = condition instanceof Doc && condition.fields[0]?.[0].startsWith('$');
      const values = (isOperators && condition.get('$in')) || [
        (isOperators ? condition.get('$eq') : condition) ?? null,
      ];
      if (isArray(values) && values.length <= EQUALITY_KEYS_MAX && values.every(isPlainValue)) {
        return { path, keys: values.map((value) => encodeKey(value)) };
      }
    }
  }
  return undefined;
}
