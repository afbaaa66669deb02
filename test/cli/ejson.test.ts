import fc from 'fast-check';
import { BSON } from 'mongodb';
import { expect, test } from 'vitest';
import { parseJson } from '../../src/cli/ejson/parse.js';
import { toJsonLines } from '../../src/cli/ejson/write.js';

const bytesOf = (value) => Buffer.from(BSON.serialize(new Map([['v', value]])));
const lineOf = (bytes) => toJsonLines([bytes]).toString();

const twoByteCharacter = fc.nat(0x7ff).map((point) => String.fromCodePoint(point));
const text = fc.oneof(fc.string({ unit: 'binary' }), fc.string({ unit: twoByteCharacter }));
const scalar = fc.oneof(
  text,
  fc.boolean(),
  fc.constantFrom(
    null,
    new BSON.MinKey(),
    new BSON.MaxKey(),
    new BSON.BSONRegExp('a"\\d/', 'im'),
    new BSON.Code('f()'),
  ),
  fc.integer().map((n) => new BSON.Int32(n)),
  fc.oneof(fc.double(), fc.integer()).map((n) => new BSON.Double(n)),
  fc.oneof(fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n), fc.bigInt(-9n, 9n)).map((n) => BSON.Long.fromBigInt(n)),
  fc
    .tuple(fc.bigInt(-(10n ** 33n), 10n ** 33n), fc.integer({ min: -40, max: 40 }))
    .map(([digits, power]) => BSON.Decimal128.fromString(`${digits}E${power}`)),
  fc.date({ noInvalidDate: true }),
  fc.date({ noInvalidDate: true, min: new Date(0), max: new Date('9999-12-31T23:59:59.999Z') }),
  fc.uint8Array({ minLength: 12, maxLength: 12 }).map((bytes) => new BSON.ObjectId(bytes)),
  fc.tuple(fc.uint8Array(), fc.constantFrom(0, 2, 128)).map(([bytes, subtype]) => new BSON.Binary(bytes, subtype)),
  fc.tuple(fc.nat(2 ** 32 - 1), fc.nat(2 ** 32 - 1)).map(([t, i]) => new BSON.Timestamp({ t, i })),
);

const valuesNamed = (name) =>
  fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      scalar,
      fc.array(tie('value'), { maxLength: 5 }),
      fc.array(fc.tuple(name, tie('value')), { maxLength: 5 }).map((fields) => new Map(fields)),
    ),
  })).value;

test("a printed line gives the same bytes back through the driver's own parser", () => {
  fc.assert(
    fc.property(valuesNamed(fc.stringMatching(/^[a-z]{1,3}$/)), (value) => {
      const bytes = bytesOf(value);
      expect(Buffer.from(BSON.serialize(BSON.EJSON.parse(lineOf(bytes), { relaxed: false })))).toEqual(bytes);
    }),
    { seed: 1, numRuns: 500 },
  );
});

test('a number with a fraction is printed as JavaScript prints it, and a long name whole', () => {
  const amount = fc.oneof(fc.integer(), fc.integer({ min: -999, max: 999 }), fc.maxSafeInteger());
  fc.assert(
    fc.property(amount, fc.constantFrom(10, 100, 1000), fc.nat(200), (units, divisor, length) => {
      const document = { ['n'.repeat(length)]: units / divisor };
      fc.pre(!Number.isInteger(units / divisor));
      expect(lineOf(Buffer.from(BSON.serialize(document)))).toBe(`${JSON.stringify(document)}\n`);
    }),
    { seed: 1, numRuns: 2000 },
  );
});

test('a printed line keeps the order of any field names, and holds nothing that a terminal obeys', () => {
  const name = fc.oneof(
    fc.nat(20).map(String),
    text.filter((name) => !name.includes('\0')),
    fc.constantFrom('$oid', '$date', '$numberLong', '$ref'),
  );
  fc.assert(
    fc.property(valuesNamed(name), (value) => {
      const bytes = bytesOf(value);
      const line = lineOf(bytes);
      expect(line).toMatch(/^[^\p{Cc}\p{Bidi_Control}]*\n$/u);
      expect(Buffer.from(BSON.serialize(parseJson(line)))).toEqual(bytes);
    }),
    { seed: 2, numRuns: 500 },
  );
});

test.each([
  [new BSON.Int32(5), '5'],
  [new BSON.Double(0.1), '0.1'],
  [new BSON.Double(5), '{"$numberDouble":"5.0"}'],
  [new BSON.Double(-0), '{"$numberDouble":"-0.0"}'],
  [BSON.Long.fromInt(5), '{"$numberLong":"5"}'],
  [new Date(1), '{"$date":"1970-01-01T00:00:00.001Z"}'],
  [new Date(-1), '{"$date":{"$numberLong":"-1"}}'],
  [new BSON.BSONSymbol('s'), '{"$symbol":"s"}'],
  [new BSON.Code('f', { a: 1 }), '{"$code":"f","$scope":{"a":1}}'],
  ['año\x1b\x7f\x9b\u202e', '"año\\u001b\\u007f\\u009b\\u202e"'],
])('%o is printed as %s', (value, json) => {
  expect(lineOf(bytesOf(value))).toBe(`{"v":${json}}\n`);
});

test('every character is escaped, or not, alike at each place in a long string', () => {
  for (let point = 0; point < 0x200; point++) {
    const character = String.fromCodePoint(point);
    const alone = lineOf(bytesOf(character)).slice('{"v":"'.length, -'"}\n'.length);
    for (const before of ['a', 'ab', 'abc', 'abcd']) {
      expect(lineOf(bytesOf(`${before}${character}${'z'.repeat(20)}`))).toBe(
        `{"v":"${before}${alone}${'z'.repeat(20)}"}\n`,
      );
    }
  }
});

test('output many times larger than its BSON is whole', () => {
  const value = [Array(5000).fill(new BSON.MinKey()), '\x01'.repeat(50_000)];
  expect(JSON.parse(lineOf(bytesOf(value))).v).toEqual([Array(5000).fill({ $minKey: 1 }), value[1]]);
});

test.each([
  ['9007199254740993', '{"$numberLong":"9007199254740993"}'],
  ['[NaN, -Infinity]', '[{"$numberDouble":"NaN"},{"$numberDouble":"-Infinity"}]'],
  [
    '[-0, 1e3, 2147483648, 0.30000000000000004]',
    '[{"$numberDouble":"-0.0"},{"$numberDouble":"1000.0"},{"$numberLong":"2147483648"},0.30000000000000004]',
  ],
  [
    '[ISODate("2026-03-01T09:30"), {"$date": 1}]',
    '[{"$date":"2026-03-01T09:30:00.000Z"},{"$date":"1970-01-01T00:00:00.001Z"}]',
  ],
  ['{"$binary": "AQI=", "$type": "80"}', '{"$binary":{"base64":"AQI=","subType":"80"}}'],
  ['5.0', '{"$numberDouble":"5.0"}'],
  [
    `\ufeff// paid\r\n{estado: 'it\\'s "ok"', /* big */ a.b: {$gt: 1,},};`,
    '{"estado":"it\'s \\"ok\\"","a.b":{"$gt":1}}',
  ],
  ['{año: "", "": /^a[/]\\/$/i}', '{"año":"","":{"$regularExpression":{"pattern":"^a[/]\\\\/$","options":"i"}}}'],
  ["ObjectId('65f1c0de0000000000000000')", '{"$oid":"65f1c0de0000000000000000"}'],
  [
    '[new Date("2026-03-01"), NumberLong(9007199254740993), MinKey]',
    '[{"$date":"2026-03-01T00:00:00.000Z"},{"$numberLong":"9007199254740993"},{"$minKey":1}]',
  ],
  [
    '[Timestamp(4294967295, 2), Timestamp({t: 1, i: 2})]',
    '[{"$timestamp":{"t":4294967295,"i":2}},{"$timestamp":{"t":1,"i":2}}]',
  ],
  ['{$regex: "a", $options: "i"}', '{"$regex":"a","$options":"i"}'],
])('%s is read as typed', (typed, json) => {
  expect(lineOf(bytesOf(parseJson(typed)))).toBe(`{"v":${json}}\n`);
});

test.each([
  ['{a: 1,\n a: 2}', /"a" is given twice, at line 2/],
  ['{a: “x”}', /straight quotes/],
  ['{a: 1} {b: 2}', /Expected the end/],
  ['{a: 1', /found the end/],
  ['{"$numberInt": "x"}', /Bad \$numberInt/],
  ['{"$numberLong": "9223372036854775808"}', /Bad \$numberLong/],
  ['{"$date": "soon"}', /Bad \$date/],
  ['{"$date": "01/02/2024"}', /Bad \$date/],
  ['{"$date": "2026-02-30T00:00:00Z"}', /Bad \$date/],
  ['{"$binary": {"base64": "!", "subType": "00"}}', /Bad \$binary/],
  ['"\\ud800"', /surrogate/],
  ['{"a\\u0000": 1}', /field name/],
  ['1e999', /too large/],
  ['[01]', /Expected/],
  [`{${Array.from({ length: 50 }, (_, n) => `f${n % 49}: 1`)}}`, /"f0" is given twice/],
  ['{"$oid": "12"}', /Bad \$oid/],
  ['['.repeat(100_000), /nesting/],
])('bad JSON is refused with its cause (%#)', (typed, message) => {
  expect(() => parseJson(typed)).toThrow(message);
});

test('a decimal fraction is read as the double that JavaScript gives it', () => {
  fc.assert(
    fc.property(fc.stringMatching(/^-?(0|[1-9]\d{0,9})\.\d{1,9}$/), (text) => {
      expect(parseJson(text).value).toBe(Number(text));
    }),
    { seed: 3, numRuns: 2000 },
  );
});
