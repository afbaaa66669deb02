import fc from 'fast-check';
import { expect, test } from 'vitest';
import { IntervalTree } from '../../src/engine/base/structures/interval-tree.js';

const anyPoint = fc.constantFrom(...'abcdefgh');
const anyStep = fc.record({ from: anyPoint, to: anyPoint, removes: fc.option(fc.nat(), { freq: 2 }) });

test('an interval tree finds what a search of every interval finds', () => {
  const property = fc.property(fc.array(anyStep, { maxLength: 60, size: 'max' }), (steps) => {
    const tree = new IntervalTree();
    const present = [];
    for (const [id, { from, to, removes }] of steps.entries()) {
      present.push({ id, from, to, remove: tree.add({ from, to }, id) });
      if (removes !== null) present.splice(removes % present.length, 1)[0].remove();
      const found = [];
      tree.collect(to, found);
      const expected = present.filter((each) => each.from <= to && to < each.to).map((each) => each.id);
      expect(found.sort((a, b) => a - b)).toEqual(expected);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 100 });
});
