import fc from 'fast-check';
import { expect, test } from 'vitest';
import { coalesce, intersect, spanHolding, subtract } from '../../src/engine/base/keys/spans.js';

const KEYS = [...'abcdefghijkl'];
const keySets = fc.subarray(KEYS.slice(0, -1));
const singly = (keys) => keys.map((from) => ({ from, to: KEYS[KEYS.indexOf(from) + 1] }));
const keysOf = (spans) => KEYS.filter((key) => spanHolding(spans, key));

test('spans add and subtract as the sets of their keys do', () => {
  const property = fc.property(keySets, keySets, fc.boolean(), (a, b, isJoined) => {
    const [first, second] = [coalesce(singly(a)), isJoined ? coalesce(singly(b)) : singly(b)];
    expect(keysOf(first)).toEqual(a);
    expect(subtract(first, second)).toEqual(coalesce(singly(a.filter((key) => !b.includes(key)))));
    expect(intersect(first, second)).toEqual(coalesce(singly(a.filter((key) => b.includes(key)))));
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});
