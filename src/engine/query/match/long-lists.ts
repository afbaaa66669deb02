import { type Collation, isSameCollation } from '../../base/bson/collation.js';
import { encodeKey, KEY_END, type Key, type Span } from '../../base/bson/key.js';
import { isArray, Regex, type Value } from '../../base/bson/value.js';
import { ITEMS_PER_STEP, type Sliced } from '../../base/structures/sliced.js';
import { sortInSlices } from '../../base/structures/sliced-sort.js';
import { mayHoldStrings, ValueSet } from './value-set.js';

// Compiling a filter cannot be paused, and an `$in` may have a million values. So the set that matches them, and the
// spans that a plan reads for them, are made beforehand in slices. The compiler finds them by the list itself, which a
// document gives out again once it has decoded it.

/** The keys that begin with that of one value. */
type Point = Span & { readonly exact: true };

interface PreparedList {
  readonly set: ValueSet;
  /** Ascending and distinct. A list with arrays has none, since those are planned apart. */
  readonly points: readonly Point[] | undefined;
  readonly collation: Collation | undefined;
  /** Without strings, it serves under every collation. */
  readonly hasStrings: boolean;
}

export const LONG_LIST_VALUES_MIN = 4096;
const KEY_BYTES_PER_STEP = 16 * 1024;

const PREPARED = new WeakMap<readonly Value[], PreparedList>();
const WITHOUT_REGEXES = new WeakMap<readonly Value[], readonly Value[]>();
const PREPARED_POINTS = new WeakSet<readonly Span[]>();

export function preparedListOf(values: readonly Value[], collation: Collation | undefined): PreparedList | undefined {
  const list = values.length >= LONG_LIST_VALUES_MIN ? PREPARED.get(values) : undefined;
  return list?.hasStrings && !isSameCollation(list.collation, collation) ? undefined : list;
}

/** The values as a set, which has been made already if they are a long list. */
export const setOf = (values: readonly Value[], collation: Collation | undefined): ValueSet =>
  preparedListOf(values, collation)?.set ?? new ValueSet(values, collation);

/** What an `$in` compares by equality. For a long list it is the same array each time, since that may be prepared. */
export function withoutRegexes(values: readonly Value[]): readonly Value[] {
  const others = WITHOUT_REGEXES.get(values) ?? values.filter((value) => !(value instanceof Regex));
  if (values.length >= LONG_LIST_VALUES_MIN) WITHOUT_REGEXES.set(values, others);
  return others;
}

/** Whether these spans belong to a list, and are counted with it. */
export const arePreparedPoints = (spans: readonly Span[]): boolean => PREPARED_POINTS.has(spans);

export function* prepareList(values: readonly Value[], collation: Collation | undefined): Sliced {
  const set = new ValueSet([], collation);
  const keys: Key[] = [];
  let [hasStrings, hasPoints, bytes] = [false, true, 0];
  for (const value of values) {
    if (value instanceof Regex) return yield* prepareList(withoutRegexes(values), collation);
    hasStrings ||= mayHoldStrings(value);
    hasPoints &&= !isArray(value);
    const key = encodeKey(value, false, collation);
    if (set.add(value, key)) keys.push(key);
    bytes += key.length;
    if (bytes < KEY_BYTES_PER_STEP) continue;
    bytes = 0;
    yield;
  }
  const points = hasPoints ? yield* pointsOf(keys) : undefined;
  PREPARED.set(values, { set, points, collation, hasStrings });
}

function* pointsOf(keys: readonly Key[]): Sliced<readonly Point[]> {
  const points: Point[] = [];
  for (const from of yield* sortInSlices(keys)) {
    if (points.push({ from, to: from + KEY_END, exact: true }) % ITEMS_PER_STEP === 0) yield;
  }
  PREPARED_POINTS.add(points);
  return points;
}
