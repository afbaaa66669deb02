import fc from 'fast-check';
import { expect, test } from 'vitest';
import { decode, encode } from '../../../src/engine/base/codec.js';
import { applyPatch, makePatch } from '../../../src/engine/storage/journal/patch.js';
import { doc, hex, smallDocument } from '../arbitraries.js';

const ballast = 'x'.repeat(20_000);

test('a patch gives the new document byte for byte, whatever changed around its bulk', () => {
  const around = (first, inner, last) => doc({ first, nested: [inner, { ballast }], ...last });
  const sides = fc.tuple(smallDocument, smallDocument, smallDocument);
  const property = fc.property(sides, sides, (old, fresh) => {
    const [before, after] = [around(...old), around(...fresh)];
    const packed = encode(makePatch(before, after));
    expect(packed.length).toBeLessThan(after.byteLength - ballast.length + 1000);
    expect(hex(applyPatch(before, decode(packed)))).toBe(hex(after));
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test('a patch refuses another document than its own, and none is made of a rewrite', () => {
  const patch = makePatch(doc({ n: 1, ballast }), doc({ n: 2, ballast }));
  expect(() => applyPatch(doc({ n: 1, ballast: ballast.toUpperCase() }), patch)).toThrow(/not the one/);
  expect(makePatch(doc({ ballast }), doc({ ballast: ballast.toUpperCase() }))).toBeUndefined();
});
