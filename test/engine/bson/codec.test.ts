import { BSON } from 'bson';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { compareValues } from '../../../src/engine/base/bson/compare.js';
import { Doc } from '../../../src/engine/base/bson/document.js';
import { formatValue } from '../../../src/engine/base/bson/format.js';
import { encodeKey } from '../../../src/engine/base/bson/key.js';
import { validateDocument } from '../../../src/engine/base/bson/validate.js';
import { anyDocument, codeOf, decimal, doc, double, hex, value } from '../arbitraries.js';

/** A copy that has no bytes yet, so that writing it encodes every value. */
const rebuilt = (each) => {
  if (Array.isArray(each)) return each.map(rebuilt);
  return each instanceof Doc ? Doc.of(each.fields.map(([name, inner]) => [name, rebuilt(inner)])) : each;
};

const validate = (bytes, depthMax = 100) => validateDocument(bytes, 0, bytes.length, depthMax);

test('what the bson package writes is valid, and is written back byte for byte', () => {
  const property = fc.property(anyDocument, (fields) => {
    const bytes = doc(fields).toBytes();
    expect(validate(bytes)).toBe(bytes.length);
    expect(hex(rebuilt(Doc.read(bytes)))).toBe(bytes.toString('hex'));
    for (const [name, inner] of fields) expect(compareValues(Doc.read(bytes).get(name), value(inner))).toBe(0);
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});

test('damaged bytes are either refused or safe for every reader', () => {
  const damage = fc.tuple(
    fc.nat(),
    fc.oneof(fc.nat(20), fc.nat(255), fc.constantFrom(0x7f, 0x80, 0xfb, 0xff)),
    fc.boolean(),
  );
  const outcomes = new Set();
  const property = fc.property(anyDocument, fc.array(damage, { minLength: 1, maxLength: 3 }), (fields, damages) => {
    const bytes = doc(fields).toBytes();
    for (const [offset, byte, negative] of damages) {
      const at = offset % bytes.length;
      bytes[at] = byte;
      if (negative) bytes.fill(0xff, at + 1, Math.min(at + 4, bytes.length));
    }
    const outcome = codeOf(() => validate(bytes));
    outcomes.add(outcome);
    if (outcome !== 'no error') return;
    const copy = rebuilt(Doc.read(bytes)).detach();
    expect(validate(copy.toBytes())).toBe(copy.byteLength);
    expect(encodeKey(copy)).toBe(encodeKey(Doc.read(bytes)));
    expect(formatValue(copy)).toBe(formatValue(Doc.read(bytes)));
  });
  fc.assert(property, { seed: 1, numRuns: 10_000 });
  expect(outcomes).toEqual(new Set(['no error', 22]));
});

test('nesting past the limit is refused', () => {
  const bytes = doc({ a: [{ b: {} }] }).toBytes();
  expect([4, 3].map((depthMax) => codeOf(() => validate(bytes, depthMax)))).toEqual(['no error', 15]);
});

test('values are formatted for messages as the shell shows them, and cut short', () => {
  const id = new BSON.ObjectId('0'.repeat(24));
  expect(formatValue(doc({ a: [1, double(1), decimal('1.50')], b: 'x\n', id, e: {} }))).toBe(
    `{ a: [ 1, 1.0, 1.50 ], b: "x\\n", id: ObjectId('${id}'), e: {} }`,
  );
  expect(formatValue(new Array(100_000).fill('text'))).toHaveLength(403);
});
