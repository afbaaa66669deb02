import { compareValues } from '../../../base/bson/compare.js';
import { Doc } from '../../../base/bson/document.js';
import { add, isNumeric, type Numeric, toNumber, wholeNumber } from '../../../base/bson/numbers.js';
import { DateTime, dateAt, isArray, type Value } from '../../../base/bson/value.js';
import { CommandError } from '../../../base/errors.js';
import { countWhile } from '../../../base/structures/sorted.js';
import { getNested } from '../../expression/field-path.js';
import { expectString } from '../../expression/operands.js';
import { addUnits, UNITS, type Unit } from '../../expression/time/calendar.js';
import { checkInCalendar } from '../../expression/time/zone.js';
import type { KeyField } from '../../sort.js';

/** For each document of a sorted partition, the places from the first of its window up to but not including the last. */
export type Window = (
  partition: readonly Doc[],
) => Generator<undefined, (at: number) => readonly [from: number, to: number]>;

/** `map`, which may be paused after each item. A partition may have a million documents, and each a slow expression. */
export function* mapInSteps<T, U>(items: readonly T[], map: (item: T) => U): Generator<undefined, U[]> {
  const mapped: U[] = [];
  for (const item of items) {
    mapped.push(map(item));
    yield;
  }
  return mapped;
}

export const unparsable = (problem: string): CommandError => new CommandError('FailedToParse', problem);

export function unitNamed(name: Value): Unit {
  const unit = UNITS.get(expectString(name, 'FailedToParse', "'unit'"));
  if (!unit) throw unparsable(`unknown time unit value: ${name}`);
  return unit;
}

export const shiftDate = ({ millis }: DateTime, unit: Unit, amount: number): DateTime =>
  dateAt(checkInCalendar(addUnits(Number(millis), unit, amount, () => 0)));

/** `undefined` is unbounded. */
function offsetsOf(bounds: Value, mustBeWhole: boolean): (Numeric | undefined)[] {
  if (!isArray(bounds) || bounds.length !== 2) throw unparsable('The bounds of a window must be an array of two');
  const offsets = bounds.map((bound) => {
    if (bound === 'unbounded') return undefined;
    if (bound === 'current') return 0;
    if (isNumeric(bound) && (!mustBeWhole || wholeNumber(bound) !== undefined)) return bound;
    throw unparsable(`A bound of a window must be 'unbounded', 'current' or a ${mustBeWhole ? 'whole ' : ''}number`);
  });
  const [lower, upper] = offsets;
  if (lower !== undefined && upper !== undefined && compareValues(lower, upper) > 0) {
    throw new CommandError(5339900, 'The lower bound of a window must not exceed the upper');
  }
  return offsets;
}

function byDocuments(bounds: Value, order: readonly KeyField[]): Window {
  const [lower, upper] = offsetsOf(bounds, true).map((offset) => (offset === undefined ? undefined : toNumber(offset)));
  if (order.length === 0 && (lower ?? upper) !== undefined) {
    throw new CommandError(5339901, 'Document-based bounds need a sortBy');
  }
  return function* ({ length }) {
    yield;
    const within = (place: number) => Math.min(Math.max(place, 0), length);
    return (at) => [
      lower === undefined ? 0 : within(at + lower),
      upper === undefined ? length : within(at + upper + 1),
    ];
  };
}

function byRange(bounds: Value, unit: Unit | undefined, [field, another]: readonly KeyField[]): Window {
  const [lower, upper] = offsetsOf(bounds, unit !== undefined);
  if (!field || another) throw new CommandError(5339902, 'Range-based bounds need a sortBy of one field');
  if (field.descending) throw new CommandError(8947401, 'Range-based bounds need an ascending sortBy');
  const shifted = (key: Value | undefined, offset: Numeric): Value => {
    if (unit && key instanceof DateTime) return shiftDate(key, unit, toNumber(offset));
    if (!unit && isNumeric(key)) return add(key, offset);
    throw new CommandError(
      unit ? 5429513 : 5429414,
      `A range ${unit ? 'with a unit needs dates' : 'needs numbers'} in ${field.name}`,
    );
  };
  return function* (partition) {
    const keys = yield* mapInSteps(partition, (doc) => getNested(doc, field.path));
    const countBelow = (bound: Value, slack: number) => countWhile(keys, (key) => compareValues(key, bound) < slack);
    return (at) => [
      lower === undefined ? 0 : countBelow(shifted(keys[at], lower), 0),
      upper === undefined ? keys.length : countBelow(shifted(keys[at], upper), 1),
    ];
  };
}

/** With no bounds, a window is its whole partition. */
export function compileWindow(spec: Value | undefined, order: readonly KeyField[]): Window {
  if (spec !== undefined && !(spec instanceof Doc)) throw unparsable("'window' must be an object");
  const { documents, range, unit, ...unknown } = Object.fromEntries(spec?.fields ?? []);
  if (
    Object.keys(unknown).length > 0 ||
    (documents !== undefined && range !== undefined) ||
    (unit !== undefined && range === undefined)
  ) {
    throw unparsable("'window' takes either 'documents', or 'range' and perhaps 'unit'");
  }
  if (range !== undefined) return byRange(range, unit === undefined ? undefined : unitNamed(unit), order);
  return byDocuments(documents ?? ['unbounded', 'unbounded'], order);
}
