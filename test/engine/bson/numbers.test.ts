import { Decimal as DecimalJs } from 'decimal.js';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { decimalToString, parseDecimal } from '../../../src/engine/base/bson/decimal.js';
import { add, divide, multiply, overflowed, subtract, wholeNumber } from '../../../src/engine/base/bson/numbers.js';
import { Double } from '../../../src/engine/base/bson/value.js';

const Reference = DecimalJs.clone({ precision: 34, rounding: DecimalJs.ROUND_HALF_EVEN });

const decimalText = fc
  .tuple(fc.oneof(fc.bigInt(1n, 999n), fc.bigInt(1n, 10n ** 34n - 1n)), fc.integer({ min: -40, max: 40 }), fc.boolean())
  .map(([coefficient, exponent, negative]) => `${negative ? '-' : ''}${coefficient}E${exponent}`);

test.for([
  ['add', add],
  ['sub', subtract],
  ['mul', multiply],
  ['div', divide],
])('decimals %s as an independent library does', ([method, operation]) => {
  const agrees = fc.property(decimalText, decimalText, (left, right) => {
    const result = new Reference(decimalToString(operation(parseDecimal(left), parseDecimal(right))));
    expect(result.toString()).toBe(Reference[method](left, right).toString());
  });
  fc.assert(agrees, { seed: 1, numRuns: 500 });
});

test('integers widen as they overflow', () => {
  const largest = 2n ** 63n - 1n;
  expect([add(1, 2), add(2 ** 31 - 1, 1), add(largest, 1)]).toEqual([3, 2n ** 31n, new Double(2 ** 63)]);
  expect(overflowed(largest, 1, add(largest, 1))).toBe(true);
  expect(overflowed(new Double(1), 1, new Double(2))).toBe(false);
});

test('a whole number may have any numeric type', () => {
  const values = [3, 3n, new Double(3), parseDecimal('3.00'), new Double(3.5), parseDecimal('3.01'), '3', undefined];
  expect(values.map(wholeNumber)).toEqual([3, 3, 3, 3, undefined, undefined, undefined, undefined]);
});
