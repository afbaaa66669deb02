import { expect, test } from 'vitest';
import { PLAIN_ENVIRONMENT } from '../../../src/engine/query/environment.js';
import { compileFilter } from '../../../src/engine/query/match/compile.js';
import { toDoc } from '../../differential/answers.js';
import { box, point } from '../../support/searches.js';

// The differential fuzzer has shapes in general position. These touch, which is where implementations go wrong.

const line = (...coordinates) => ({ type: 'LineString', coordinates });
const withHole = (shell, hole) => ({ type: 'Polygon', coordinates: [...shell.coordinates, ...hole.coordinates] });
const FRAME = withHole(box(0, 0, 9, 9), box(3, 3, 6, 6));

const holds = (operator, $geometry, at) =>
  compileFilter(toDoc({ at: { [operator]: { $geometry } } }), PLAIN_ENVIRONMENT)(toDoc({ at }));

// A row is a shape, whether it is within the frame, and whether it intersects it.
test.for([
  ['a vertex', point(9, 9), true, true],
  ['a point on an edge', point(0, 4), true, true],
  ['a point on the edge of the hole', point(3, 4), true, true],
  ['a point in the hole', point(4, 4), false, false],
  ['a line along an edge', line([0, 1], [0, 8]), true, true],
  ['a line that runs on past a vertex', line([0, 1], [0, 10]), false, true],
  ['a line that only touches a vertex', line([9, 9], [10, 10]), false, false],
  ['a line across the hole', line([1, 4], [8, 4]), false, true],
  ['the frame itself', FRAME, true, true],
  ['its hole', box(3, 3, 6, 6), false, false],
  ['its shell', box(0, 0, 9, 9), false, true],
  ['a corner of it', box(0, 0, 1, 1), true, true],
  ['a ring around the hole', withHole(box(1, 1, 8, 8), box(2, 2, 7, 7)), true, true],
  ['a box around the hole', box(1, 1, 8, 8), false, true],
  ['a box around it all', box(-1, -1, 10, 10), false, true],
  ['a neighbour that shares an edge', box(9, 0, 12, 9), false, false],
  ['a neighbour that shares a vertex', box(9, 9, 12, 12), false, false],
])('%s', ([, shape, isWithin, intersects]) => {
  expect(holds('$geoWithin', FRAME, shape)).toBe(isWithin);
  expect(holds('$geoIntersects', FRAME, shape)).toBe(intersects);
  expect(holds('$geoIntersects', shape, FRAME)).toBe(intersects);
});

test('a detailed border is checked and compared', () => {
  const border = (radius) => {
    const corners = Array.from({ length: 50_000 }, (_, at) => {
      const [angle, reach] = [(2 * Math.PI * at) / 50_000, radius + Math.sin(at) / 1000];
      return [reach * Math.cos(angle), 40 + reach * Math.sin(angle)];
    });
    return { type: 'Polygon', coordinates: [[...corners, corners[0]]] };
  };

  expect(holds('$geoWithin', border(5), border(4.9))).toBe(true);
});
