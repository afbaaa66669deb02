import fc from 'fast-check';
import { expect, test } from 'vitest';
import { identical } from '../../../src/engine/base/bson/compare.js';
import { Doc } from '../../../src/engine/base/bson/document.js';
import { PathWalker } from '../../../src/engine/base/bson/path-walker.js';
import { anyValue, doc } from '../arbitraries.js';

test('a walk through bytes finds each field, whatever the names before it and wherever the buffer ends', () => {
  const name = fc.string({ unit: fc.constantFrom('a', 'b', '\x01', 'é', '€'), maxLength: 10 });
  const property = fc.property(fc.array(fc.tuple(name, anyValue), { maxLength: 6 }), (fields) => {
    const document = doc(new Map(fields));
    const bytes = document.toBytes();
    for (const [each, value] of document.fields) {
      expect(identical(new PathWalker([each]).walk(Doc.read(bytes)), value)).toBe(true);
    }
    expect(new PathWalker(['absent']).walk(Doc.read(bytes))).toBeUndefined();
  });
  fc.assert(property, { seed: 14, numRuns: 300 });
});
