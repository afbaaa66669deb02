import { isNumeric, toNumber } from '../../base/bson/numbers.js';
import type { Value } from '../../base/bson/value.js';
import { CommandError } from '../../base/errors.js';
import type { Area } from './area.js';
import {
  type Cell,
  FINEST_LEVEL,
  type Gauge,
  type Grid,
  levelOf,
  type Placement,
  QUERY_CELLS_MIN,
  refine,
} from './cells.js';
import type { Near } from './near.js';
import { type Box, boxesMeet, flatDistanceToBox, membersOf, type Position } from './plane.js';
import { s2 } from './s2.js';
import { distanceToBox, TOUCHING_RADIANS } from './sphere.js';

/** S2 counts positions along a side of its faces in this many steps. */
const STEPS = 2 ** 30;

/** The grid of a `2d` index: a square of the plane, laid over one face of S2's cube. This is a stored format. */
export class FlatGrid implements Grid {
  readonly roots = [s2.cellid.fromFace(0)];

  /** Both coordinates of every position must be within the bounds. */
  constructor(
    private readonly min: number,
    private readonly max: number,
  ) {}

  /** A value is one position, or a list of them. Any other kind of value is left out. */
  place(value: Value): Placement {
    const members = membersOf(value) ?? [];
    if (isNumeric(members[0])) return { cells: [this.#cellAt(members)], isPoint: true };
    const cells = members.flatMap((member) => {
      const coordinates = membersOf(member);
      if (!coordinates) throw new CommandError(16804, 'location object expected, location array not in correct format');
      return coordinates.length > 0 ? [this.#cellAt(coordinates)] : [];
    });
    return { cells, isPoint: cells.length === 0 };
  }

  cover(area: Area): readonly Cell[] | undefined {
    if (area.kind === 'shape') return undefined;
    const reaches = (box: Box) =>
      area.kind === 'flat'
        ? boxesMeet(box, area.bounds)
        : distanceToBox(area.center, box) <= area.radius + 2 * TOUCHING_RADIANS;
    return refine(this.roots, (cell) => reaches(this.#boxOf(cell)), QUERY_CELLS_MIN);
  }

  gauge({ origin, unit }: Near): Gauge | undefined {
    if (unit === 'meters') return undefined;
    if (!this.#holds(origin)) throw this.#outOfBounds(16433);
    const antipode = { x: origin.x - Math.sign(origin.x || 1) * 180, y: -origin.y };
    return (cell) => {
      const box = this.#boxOf(cell);
      if (unit === 'radians') return [distanceToBox(origin, box), Math.PI - distanceToBox(antipode, box)];
      const [across, up] = (['x', 'y'] as const).map((axis) =>
        Math.max(origin[axis] - box.low[axis], box.high[axis] - origin[axis]),
      ) as [number, number];
      return [flatDistanceToBox(origin, box), Math.hypot(across, up)];
    };
  }

  #holds({ x, y }: Position): boolean {
    return Math.min(x, y) >= this.min && Math.max(x, y) <= this.max;
  }

  #outOfBounds(code: number): CommandError {
    return new CommandError(code, `point not in interval of [ ${this.min}, ${this.max} ]`);
  }

  #cellAt([first, second]: readonly Value[]): Cell {
    if (second === undefined) throw new CommandError(13068, 'geo field only has 1 element');
    if (!isNumeric(first) || !isNumeric(second)) throw new CommandError(13026, 'geo values must be numbers');
    const position = { x: toNumber(first), y: toNumber(second) };
    if (!this.#holds(position)) throw this.#outOfBounds(13027);
    const stepOf = (at: number) => Math.min(Math.floor(((at - this.min) / (this.max - this.min)) * STEPS), STEPS - 1);
    return s2.cellid.parent(s2.cellid.fromFaceIJ(0, stepOf(position.x), stepOf(position.y)), FINEST_LEVEL);
  }

  /** It is a step larger on each side, since rounding may have put a position on its edge into either cell. */
  #boxOf(cell: Cell): Box {
    const { i, j } = s2.cellid.faceIJOrientation(cell);
    const size = s2.cellid.sizeIJ(levelOf(cell));
    const at = (step: number, offset: number) =>
      this.min + ((step - (step % size) + offset) / STEPS) * (this.max - this.min);
    return { low: { x: at(i, -1), y: at(j, -1) }, high: { x: at(i, size + 1), y: at(j, size + 1) } };
  }
}
