import { isNumeric, toDecimal, toNumber } from '../../../base/bson/numbers.js';
import { Decimal, Double, integer, type Value } from '../../../base/bson/value.js';
import { CommandError } from '../../../base/errors.js';

/** Gives the nearest preferred number that is strictly above a value, or below it. Zero stays zero. */
export type Rounder = (value: Value, direction: 'up' | 'down') => Value;

const numbersIn = (text: string): number[] => text.split(/\s+/).map(Number);
const everyNth = (series: readonly number[], n: number) => series.filter((_, at) => at % n === 0);

// One decade of each series, from 100: ISO 3's Renard numbers and IEC 60063's E series.
const R80 = numbersIn(`100 103 106 109 112 115 118 122 125 128 132 136 140 145 150 155 160 165 170 175 180 185 190 195
  200 206 212 218 224 230 236 243 250 258 265 272 280 290 300 307 315 325 335 345 355 365 375 387 400 412 425 437 450
  462 475 487 500 515 530 545 560 580 600 615 630 650 670 690 710 730 750 775 800 825 850 875 900 925 950 975`);
const E24 = numbersIn(
  '100 110 120 130 150 160 180 200 220 240 270 300 330 360 390 430 470 510 560 620 680 750 820 910',
);
/** The standard departs from its own formula once. */
const E192 = Array.from({ length: 192 }, (_, at) => Math.round(100 * 10 ** (at / 192))).map((each) =>
  each === 919 ? 920 : each,
);

const SERIES = new Map<string, readonly number[]>([
  ['1-2-5', [100, 200, 500]],
  ...[5, 10, 20, 40, 80].map((size) => [`R${size}`, everyNth(R80, 80 / size)] as const),
  ...[6, 12, 24].map((size) => [`E${size}`, everyNth(E24, 24 / size)] as const),
  ...[48, 96, 192].map((size) => [`E${size}`, everyNth(E192, 192 / size)] as const),
]);

const NEIGHBOURS = [-1, 0, 1, 2];

/** Ascending preferred numbers, among which are the two that enclose a number. */
function candidatesFor(name: string): (number: number) => number[] {
  if (name === 'POWERSOF2') return (number) => NEIGHBOURS.map((step) => 2 ** (Math.floor(Math.log2(number)) + step));
  const series = SERIES.get(name);
  if (!series) throw new CommandError(40257, `Unknown rounding granularity '${name}'`);
  return (number) =>
    NEIGHBOURS.flatMap((step) => series.map((each) => Number(`${each}e${Math.floor(Math.log10(number)) + step - 2}`)));
}

export function checkRoundable(value: Value): number {
  if (!isNumeric(value)) throw new CommandError(40258, "A 'granularity' needs every value of 'groupBy' to be a number");
  const number = toNumber(value);
  if (Number.isNaN(number)) throw new CommandError(40259, "A 'granularity' cannot round NaN");
  if (number < 0) throw new CommandError(40260, "A 'granularity' cannot round a negative number");
  return number;
}

export function rounderFor(name: string): Rounder {
  const candidatesOf = candidatesFor(name);
  return (value, direction) => {
    const number = checkRoundable(value);
    if (number === 0 || number === Number.POSITIVE_INFINITY) return value;
    const candidates = candidatesOf(number);
    const rounded =
      (direction === 'up' ? candidates.find((each) => each > number) : candidates.findLast((each) => each < number)) ??
      number;
    if (value instanceof Decimal) return toDecimal(new Double(rounded));
    return name === 'POWERSOF2' && Number.isSafeInteger(rounded) ? integer(rounded) : new Double(rounded);
  };
}
