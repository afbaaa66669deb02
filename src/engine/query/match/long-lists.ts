import { Doc } from '../../base/bson/document.js';
import { encodeKey, KEY_END, type Key, type Span } from '../../base/bson/key.js';
import { isArray, Regex, type Value } from '../../base/bson/value.js';
import { ITEMS_PER_STEP, type Sliced } from '../../base/structures/sliced.js';
import { sortInSlices } from '../../base/structures/sliced-sort.js';
import { ValueSet } from './value-set.js';

// Compiling a filter cannot be paused, and an `$in` may have a million values. So the set that matches them, and the
// spans that a plan reads for them, are made beforehand in slices. The compiler finds them by the list itself, which a
// document gives out again once it has decoded it. Both are for strings that compare by their bytes.

/** The keys that begin with that of one value. */
type Point = Span & { readonly exact: true };

interface PreparedList {
  readonly set: ValueSet;
  /** Ascending and distinct. */
  readonly points: readonly Point[];
}

const LONG_LIST_VALUES_MIN = 4096;

const PREPARED = new WeakMap<readonly Value[], PreparedList>();
const PREPARED_POINTS = new WeakSet<readonly Span[]>();

export const preparedListOf = (values: readonly Value[]): PreparedList | undefined => PREPARED.get(values);

/** Whether these spans belong to a list, and are counted with it. */
export const arePreparedPoints = (spans: readonly Span[]): boolean => PREPARED_POINTS.has(spans);

/** Decodes a filter or a pipeline, and prepares each long list in it. */
export function* prepareLongLists(spec: Value): Sliced {
  if (isArray(spec)) {
    for (const element of spec) if (element instanceof Doc) yield* prepareLongLists(element);
  } else if (spec instanceof Doc) {
    for (const [name, value] of spec.fields) {
      const isList = (name === '$in' || name === '$nin') && isArray(value) && value.length >= LONG_LIST_VALUES_MIN;
      if (isList) yield* prepare(value);
      else if (value instanceof Doc || isArray(value)) yield* prepareLongLists(value);
    }
    yield;
  }
}

function* prepare(values: readonly Value[]): Sliced {
  const set = new ValueSet([], undefined);
  const keys: Key[] = [];
  for (const [at, value] of values.entries()) {
    // These match, and are planned, in ways of their own.
    if (isArray(value) || value instanceof Regex) return;
    const key = encodeKey(value);
    if (set.add(value, key)) keys.push(key);
    if (at % ITEMS_PER_STEP === 0) yield;
  }
  const points: Point[] = [];
  for (const from of yield* sortInSlices(keys)) {
    if (points.push({ from, to: from + KEY_END, exact: true }) % ITEMS_PER_STEP === 0) yield;
  }
  PREPARED.set(values, { set, points });
  PREPARED_POINTS.add(points);
}
