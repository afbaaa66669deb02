import { isNumeric, toNumber } from '../../base/bson/numbers.js';
import { Double, isArray, type Value } from '../../base/bson/value.js';
import { CommandError } from '../../base/errors.js';
import type { Accumulator } from './accumulators.js';
import { readNamed } from './operands.js';
import type { Result } from './scope.js';

export const PERCENTILES = ['$median', '$percentile'];

const NUMBER_BYTES = 8;

function fractionsOf(p: Result): number[] {
  if (!isArray(p) || p.length === 0) {
    throw new CommandError(7750301, "the 'p' of $percentile must be an array of numbers from 0 to 1");
  }
  return p.map((each) => {
    if (isNumeric(each) && toNumber(each) >= 0 && toNumber(each) <= 1) return toNumber(each);
    throw new CommandError(isNumeric(each) ? 7750303 : 7750302, "the 'p' of $percentile must hold numbers from 0 to 1");
  });
}

/**
 * Reads the argument of `$median` or `$percentile`. The answer is exact, which is also what `approximate` allows.
 *
 * @param constant Evaluates an expression that reads no document.
 */
export function readPercentile(argument: Value, name: string, constant: (spec: Value) => Result) {
  const isMedian = name === '$median';
  const { input, method, p } = readNamed(argument, name, {
    notObject: isMedian ? 7436100 : 7429703,
    unknown: 'IDLUnknownField',
    required: { input: 'IDLFailedToParse', method: 'IDLFailedToParse' },
    optional: isMedian ? [] : ['p'],
  });
  if (!isMedian && p === undefined) throw new CommandError('IDLFailedToParse', `Missing 'p' parameter to ${name}`);
  if (method !== 'approximate') throw new CommandError('BadValue', `the only 'method' of ${name} is 'approximate'`);
  const fractions = p === undefined ? [0.5] : fractionsOf(constant(p));

  function create(): Accumulator {
    const numbers: number[] = [];
    return {
      add: (value) =>
        isNumeric(value) && !Number.isNaN(toNumber(value)) && numbers.push(toNumber(value)) ? NUMBER_BYTES : 0,
      result() {
        const sorted = Float64Array.from(numbers).sort();
        const found = fractions.map((fraction) => sorted[Math.max(0, Math.ceil(fraction * sorted.length) - 1)]);
        const values = found.map((number) => (number === undefined ? null : new Double(number)));
        return isMedian ? (values[0] ?? null) : values;
      },
    };
  }
  return { input, create };
}
