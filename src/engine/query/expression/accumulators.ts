import { compareValues } from '../../base/bson/compare.js';
import { addDecimals, decimalOf, partsOfDouble } from '../../base/bson/decimal.js';
import { Doc } from '../../base/bson/document.js';
import { formatValue } from '../../base/bson/format.js';
import {
  divide,
  fitsInt64,
  isInteger,
  isNumeric,
  type Numeric,
  toDecimal,
  toNumber,
  wholeNumber,
} from '../../base/bson/numbers.js';
import { Decimal, Double, integer, type Value } from '../../base/bson/value.js';
import { CommandError } from '../../base/errors.js';
import type { Environment } from '../environment.js';
import { sizeOf } from './bounds.js';
import { isNullish } from './coerce.js';
import { expectDoc } from './operands.js';
import type { Result } from './scope.js';
import { ValueMap } from './value-map.js';

/** Folds values into one: a group's in `$group`, an array's in an expression. */
export interface Accumulator {
  /** Returns about how many more bytes it now holds. */
  add(value: Result): number;
  result(): Value;
}

/** Integers add up exactly, and doubles keep what each addition rounds away. */
export class Sum implements Accumulator {
  protected count = 0;
  #ints = 0;
  #longs: bigint | undefined;
  #doubles: number | undefined;
  #roundedAway = 0;
  #decimals: Decimal | undefined;

  add(value: Result): number {
    if (!isNumeric(value)) return 0;
    this.count++;
    if (typeof value === 'number' && Math.abs(this.#ints) < 2 ** 52) this.#ints += value;
    else if (isInteger(value)) this.#longs = (this.#longs ?? 0n) + BigInt(value);
    else if (value instanceof Decimal) this.#decimals = addDecimals(this.#decimals ?? toDecimal(0), value);
    else this.#addDouble(value.value);
    return 0;
  }

  #addDouble(term: number): void {
    const added = addCompensated(this.#doubles ?? 0, this.#roundedAway, term);
    this.#doubles = added[0];
    this.#roundedAway = added[1];
  }

  result(): Value {
    return this.total();
  }

  protected total(): Numeric {
    const whole = BigInt(this.#ints) + (this.#longs ?? 0n);
    if (this.#doubles === undefined && fitsInt64(whole)) {
      if (this.#decimals) return addDecimals(this.#decimals, toDecimal(whole));
      return this.#longs === undefined ? integer(this.#ints) : whole;
    }
    const nearest = Number(whole);
    const carried = this.#roundedAway + Number(whole - BigInt(nearest));
    const [sum, rest] = addCompensated(this.#doubles ?? 0, carried, nearest);
    if (this.#decimals) return addDecimals(this.#decimals, addDecimals(exactDecimal(sum), exactDecimal(rest)));
    return new Double(sum + rest);
  }
}

/** Neumaier's summation. */
function addCompensated(sum: number, roundedAway: number, term: number): [sum: number, roundedAway: number] {
  const next = sum + term;
  if (!Number.isFinite(next)) return [next, 0];
  return [next, roundedAway + (Math.abs(sum) >= Math.abs(term) ? sum - next + term : term - next + sum)];
}

const exactDecimal = (value: number): Decimal =>
  Number.isFinite(value) ? decimalOf(partsOfDouble(value)) : toDecimal(new Double(value));

class Average extends Sum {
  override result(): Value {
    return this.count === 0 ? null : divide(this.total(), integer(this.count));
  }
}

/** Welford's method. A sample has one degree of freedom less than a population. */
function deviation(freedomLost: number): Accumulator {
  let [count, mean, squares] = [0, 0, 0];
  return {
    add(value) {
      if (!isNumeric(value)) return 0;
      const delta = toNumber(value) - mean;
      mean += delta / ++count;
      squares += delta * (toNumber(value) - mean);
      return 0;
    },
    result: () => (count > freedomLost ? new Double(Math.sqrt(squares / (count - freedomLost))) : null),
  };
}

/** Holds one value, which gives way to each that `replaces` it. */
export function keeping(replaces: (value: Result, kept: Value | undefined) => boolean): Accumulator {
  let kept: Value | undefined;
  let keptBytes = 0;
  return {
    add(value) {
      if (!replaces(value, kept)) return 0;
      const before = keptBytes;
      kept = value ?? null;
      keptBytes = sizeOf(kept);
      return keptBytes - before;
    },
    result: () => kept ?? null,
  };
}

const extreme = (direction: 1 | -1) => (env: Environment) =>
  keeping(
    (value, kept) =>
      !isNullish(value) && (kept === undefined || direction * compareValues(value as Value, kept, env.collation) > 0),
  );

/** Those that are expression operators too. */
export const SUMMARIES: Readonly<Record<string, (env: Environment) => Accumulator>> = {
  $avg: () => new Average(),
  $max: extreme(1),
  $min: extreme(-1),
  $stdDevPop: () => deviation(0),
  $stdDevSamp: () => deviation(1),
  $sum: () => new Sum(),
};

export function pushing(): Accumulator {
  const values: Value[] = [];
  return {
    add(value) {
      if (value === undefined) return 0;
      values.push(value);
      return sizeOf(value);
    },
    result: () => values,
  };
}

export function addingToSet(env: Environment): Accumulator {
  const set = new ValueMap<Value>(env.collation);
  return {
    add(value) {
      const before = set.items.length;
      if (value !== undefined) set.ensure(value, () => value);
      return set.items.length > before ? sizeOf(value) : 0;
    },
    result: () => set.items,
  };
}

/** A later value of a field takes the place of the earlier. */
export function merging(): Accumulator {
  const merged = new Map<string, Value>();
  return {
    add(value) {
      if (isNullish(value)) return 0;
      const before = merged.size;
      for (const field of expectDoc(value, 40400, 'each input of $mergeObjects').fields) merged.set(field[0], field[1]);
      return merged.size > before ? sizeOf(value) : 0;
    },
    result: () => Doc.of([...merged]),
  };
}

/** The `n` of `$firstN` and its kin. */
export function expectCount(value: Result): number {
  const count = wholeNumber(value);
  if (count !== undefined && count > 0) return count;
  const code = count !== undefined ? 5787908 : isNumeric(value) ? 5787903 : 5787902;
  throw new CommandError(code, `'n' must be a whole number above 0, but is ${formatValue(value)}`);
}

/** Keeps the `count` values that `select` picks, in amortized time, without holding many more. */
export function selecting<T>(count: number, select: (items: T[]) => T[], bytesOf: (item: T) => number) {
  let items: T[] = [];
  let heldBytes = 0;
  return {
    add(item: T): number {
      const before = heldBytes;
      items.push(item);
      if (items.length < 2 * count) heldBytes += bytesOf(item);
      else {
        items = select(items);
        heldBytes = items.reduce((sum, kept) => sum + bytesOf(kept), 0);
      }
      return heldBytes - before;
    },
    result: () => select(items),
  };
}

const edge = (select: (values: Value[], count: number) => Value[]) => (count: number) => {
  const kept = selecting<Value>(count, (values) => select(values, count), sizeOf);
  return { add: (value: Result) => kept.add(value ?? null), result: kept.result };
};

const extremes = (direction: 1 | -1) => (count: number, env: Environment) => {
  const order = (left: Value, right: Value) => direction * compareValues(right, left, env.collation);
  const kept = selecting<Value>(count, (values) => values.sort(order).slice(0, count), sizeOf);
  return { add: (value: Result) => (isNullish(value) ? 0 : kept.add(value as Value)), result: kept.result };
};

/** Those that take `{ input, n }`, in `$group` and as expression operators. */
export const SELECTIONS: Readonly<Record<string, (count: number, env: Environment) => Accumulator>> = {
  $firstN: edge((values, count) => values.slice(0, count)),
  $lastN: edge((values, count) => values.slice(-count)),
  $maxN: extremes(1),
  $minN: extremes(-1),
};

export const selectionSignature = (operator: string) => ({
  notObject: operator.startsWith('$m') ? 5787900 : 5787801,
  unknown: 5787901,
  required: { n: 5787906, input: 5787907 },
});
