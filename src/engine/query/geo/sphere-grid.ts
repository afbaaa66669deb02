import { Doc } from '../../base/bson/document.js';
import { formatValue } from '../../base/bson/format.js';
import { isArray, UNDEFINED, type Value } from '../../base/bson/value.js';
import { CommandError } from '../../base/errors.js';
import type { Sliced } from '../../base/structures/sliced.js';
import { type Cell, FINEST_LEVEL, type Grid, levelOf, NOWHERE, QUERY_CELLS_MIN, refine } from './cells.js';
import { parseLocation } from './location.js';
import { badGeometry } from './plane.js';
import { s1, s2 } from './s2.js';
import { Shape } from './shape.js';
import { type Cap, capAround, type Point, TOUCHING_RADIANS, toPoint } from './sphere.js';

// A point is indexed under the finest cell that holds it, and a line or a polygon under a few cells that cover a cap
// around it. That takes time in proportion to its size whatever its form, and is a stored format.

const STORED_CELLS_MIN = 4;
/** A shape of more lines and polygons than this is covered as a whole. */
const COVERED_PARTS_MAX = 32;

const FACES = [0, 1, 2, 3, 4, 5].map(s2.cellid.fromFace);

const cellAt = (point: Point): Cell => s2.cellid.parent(s2.cellid.fromPoint(point), FINEST_LEVEL);

const distanceToCell = (point: Point, cell: Cell): number =>
  s1.chordangle.angle(s2.Cell.fromCellID(cell).distance(point));

/** A few cells, all of one level, that hold the cap. */
function cellsAround({ center, radius }: Cap): Cell[] {
  if (radius >= Math.PI / 2) return FACES;
  const cells = s2.Cap.fromCenterAngle(center, radius + 2 * TOUCHING_RADIANS).cellUnionBound();
  return [...new Set(cells.map((cell) => s2.cellid.parent(cell, Math.min(levelOf(cell), FINEST_LEVEL))))];
}

const coverCap = (cap: Cap, countMin: number): Cell[] =>
  refine(cellsAround(cap), (cell) => distanceToCell(cap.center, cell) <= cap.radius + 2 * TOUCHING_RADIANS, countMin);

function coverShape(shape: Shape): Cell[] {
  const reaches = (cell: Cell) => {
    const around = s2.Cell.fromCellID(cell).capBound();
    return shape.reaches(around.center, around.radius() + 2 * TOUCHING_RADIANS);
  };
  if (shape.vertexCount === 1) return cellsAround(shape.cap);
  return refine(cellsAround(shape.cap), reaches, QUERY_CELLS_MIN);
}

function cellsOfShape(shape: Shape): Cell[] {
  if (shape.isWound) throw badGeometry("can't index geometry with strict winding order");
  const { points, lines, polygons } = shape;
  const isCoveredWhole = lines.length + polygons.length > COVERED_PARTS_MAX;
  const caps = isCoveredWhole ? [shape.cap] : [...lines.map(capAround), ...polygons.map(({ cap }) => cap)];
  return [...points.map(cellAt), ...caps.flatMap((cap) => coverCap(cap, STORED_CELLS_MIN))];
}

const isAbsent = (value: Value): boolean =>
  value === null ||
  value === UNDEFINED ||
  (isArray(value) ? value.length === 0 : value instanceof Doc && value.isEmpty);

const asRefusal = (error: unknown, value: Value): unknown =>
  error instanceof CommandError
    ? new CommandError(16755, `Can't extract geo keys: ${formatValue(value)}  ${error.message}`)
    : error;

function* validate(shape: Shape, value: Value): Sliced {
  try {
    yield* shape.validate();
  } catch (error) {
    throw asRefusal(error, value);
  }
}

/** The grid of a `2dsphere` index: the cells of the six faces of a cube, projected onto the sphere. */
export const SPHERE_GRID: Grid = {
  roots: FACES,

  place(value) {
    if (isAbsent(value)) return NOWHERE;
    try {
      const location = parseLocation(value);
      if (!(location instanceof Shape)) return { cells: [cellAt(toPoint(location))], isPoint: true };
      return { cells: cellsOfShape(location), isPoint: false, validate: () => validate(location, value) };
    } catch (error) {
      throw asRefusal(error, value);
    }
  },

  cover(area) {
    if (area.kind === 'flat') return undefined;
    if (area.kind === 'shape') return coverShape(area.shape);
    return coverCap({ center: toPoint(area.center), radius: area.radius }, QUERY_CELLS_MIN);
  },

  gauge({ point, scale }) {
    if (!point) return undefined;
    return (id) => {
      const cell = s2.Cell.fromCellID(id);
      const [least, most] = [cell.distance(point), cell.maxDistance(point)];
      return [scale * s1.chordangle.angle(least), scale * s1.chordangle.angle(most)];
    };
  },
};
