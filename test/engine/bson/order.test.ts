import Database from 'better-sqlite3';
import { BSON } from 'bson';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { compareValues, identical } from '../../../src/engine/base/bson/compare.js';
import { encodeKey, KEY_END } from '../../../src/engine/base/bson/key.js';
import { anyNumber, anyValue, decimal, double, value } from '../arbitraries.js';

const order = (a, b) => Number(a > b) - Number(a < b);

test('types and values come in MongoDB order', () => {
  const ascending = [
    [new BSON.MinKey(), null],
    [Number.NaN, -Infinity, decimal('-1E+400'), -(2n ** 63n), -1.5, 0, decimal('1E-400'), decimal('0.1'), 0.1],
    [2 ** 53, 2n ** 53n + 1n, Infinity],
    ['', '\0', 'a', 'a\0', 'é', '\uff5e', '😀'],
    [{}, { b: 1 }, { a: 'text' }, { a: 'text', b: null }, [], [1], [1, 1], [2]],
    [Buffer.from([9]), new BSON.Binary(Buffer.from([1]), 128), Buffer.from([0, 0]), new BSON.ObjectId()],
    [false, true, new Date(-1), new Date(0), new BSON.Timestamp(2n ** 63n), /a/, new BSON.Code('f'), new BSON.MaxKey()],
  ].flatMap((row) => row.map(value));
  expect(ascending.toReversed().sort(compareValues)).toEqual(ascending);
  expect(compareValues(undefined, null)).toBe(-1);
});

test('keys order as values do, in both directions and when joined', () => {
  const property = fc.property(anyValue.map(value), anyValue.map(value), (a, b) => {
    const expected = compareValues(a, b);
    expect(order(encodeKey(a), encodeKey(b))).toBe(expected);
    expect(order(encodeKey(b, true), encodeKey(a, true))).toBe(expected);
    expect(encodeKey(b).startsWith(encodeKey(a))).toBe(expected === 0);
    expect([...(encodeKey(a) + encodeKey(a, true))].every((unit) => unit > '\0' && unit < KEY_END)).toBe(true);
  });
  fc.assert(property, { seed: 1, numRuns: 3000 });
});

/** A number as an exact integer, scaled so that every double and decimal is whole. */
function scaled(number) {
  const plain = number instanceof BSON.Double ? number.value : number;
  const unit = 10n ** 6200n;
  const special = { NaN: -(unit ** 3n), '-Infinity': -(unit ** 2n) - 1n, Infinity: unit ** 2n + 1n }[String(plain)];
  if (special) return special;
  if (typeof plain === 'number') {
    let [whole, halvings] = [plain, 0n];
    for (; !Number.isInteger(whole); halvings++) whole *= 2;
    return (BigInt(whole) * unit) >> halvings;
  }
  const [, whole, fraction = '', exponent = 0] = /^(-?\d+)(?:\.(\d+))?(?:E(.+))?$/.exec(String(plain));
  return BigInt(whole + fraction) * 10n ** BigInt(6200 + Number(exponent) - fraction.length);
}

test('numbers of all four types compare and key exactly', () => {
  const numbers = fc.sample(anyNumber, { seed: 1, numRuns: 2000 }).map((n) => ({ n: value(n), exact: scaled(n) }));
  numbers.sort((a, b) => order(a.exact, b.exact));
  for (const [at, b] of numbers.slice(1).entries()) {
    const a = numbers[at];
    const expected = order(a.exact, b.exact);
    expect([compareValues(a.n, b.n), order(encodeKey(a.n), encodeKey(b.n))]).toEqual([expected, expected]);
  }
});

test('SQLite orders keys as JavaScript does', () => {
  const keys = fc.sample(anyValue, { seed: 1, numRuns: 500 }).map((each, at) => encodeKey(value(each), at % 2 === 0));
  keys.push(KEY_END);
  const db = new Database(':memory:').exec('CREATE TABLE keys (key TEXT)');
  for (const key of keys) db.prepare('INSERT INTO keys VALUES (?)').run(key);
  expect(db.prepare('SELECT key FROM keys ORDER BY key').pluck().all()).toEqual(keys.sort());
});

test('the stored form of keys does not change', () => {
  const id = new BSON.ObjectId('0123456789abcdef01234567');
  const values = [null, 1, -1, 100_000, 2.5, decimal('0.1'), 2n ** 62n, 'añ\0', id, new Date(1), { a: [true] }];
  expect(values.map((each) => encodeKey(value(each)))).toMatchInlineSnapshot(`
    [
      "",
      "12",
      "/N",
      "3\`e0",
      "153oP00000000=",
      "113niVIVIVIVJ<1oo1!",
      ";80000000000",
      "@aÃ±",
      "H0B=5IhV[cNl18dEW",
      "L12",
      "BDaDJ1",
    ]
  `);
});

test('identical asks for the same type and bytes', () => {
  const distinct = [
    1,
    1n,
    double(1),
    decimal('1'),
    decimal('1.0'),
    double(0),
    -0,
    Number.NaN,
    [1],
    [1n],
    { a: 1 },
    { a: 1n },
  ];
  for (const a of distinct) expect(distinct.filter((b) => identical(value(a), value(b)))).toEqual([a]);
});
