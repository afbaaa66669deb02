import type { Value } from '../../base/bson/value.js';
import type { Sliced } from '../../base/structures/sliced.js';
import type { Area } from './area.js';
import type { Near } from './near.js';
import { s2 } from './s2.js';

/**
 * A square of a hierarchy in which each has four children, numbered along a Hilbert curve as in the S2 library. The
 * numbers of all that lie within one cell make one range, around the number of that cell.
 */
export type Cell = bigint;

/** Cells of this level are about 2 cm wide on Earth. With one level less than S2 has, a cell's number fits an int64. */
export const FINEST_LEVEL = 29;

export const levelOf = s2.cellid.level;
export const childrenOf: (cell: Cell) => Cell[] = s2.cellid.children;

export const ancestorsOf = (cell: Cell): Cell[] =>
  Array.from({ length: levelOf(cell) }, (_, level) => s2.cellid.parent(cell, level));

/** What an index holds for a cell. This is a stored format. */
export const numberOf = (cell: Cell): bigint => cell >> 1n;

/** The first and the last number within a cell. */
export const numbersWithin = (cell: Cell): [first: bigint, last: bigint] => [
  numberOf(s2.cellid.rangeMin(cell)) + 1n,
  numberOf(s2.cellid.rangeMax(cell)),
];

/** Splits the cells that something reaches, a level at a time, until there are at least `countMin` of them. */
export function refine(start: readonly Cell[], reaches: (cell: Cell) => boolean, countMin: number): Cell[] {
  let cells = start.filter(reaches);
  while (cells.length > 0 && cells.length < countMin && levelOf(cells[0] as Cell) < FINEST_LEVEL) {
    cells = cells.flatMap(childrenOf).filter(reaches);
  }
  return cells;
}

/** More cells fit a query's area more tightly, and each costs a seek in the index. */
export const QUERY_CELLS_MIN = 6;

export interface Placement {
  readonly cells: readonly Cell[];
  /** Whether it is one point, which alone has a single cell of the finest level. */
  readonly isPoint: boolean;
  /** Makes the checks that are slow, and throws if the value fails one. */
  readonly validate?: () => Sliced;
}

/** Gives bounds on the distance of what lies in a cell. */
export type Gauge = (cell: Cell) => readonly [least: number, most: number];

/** How a geospatial index divides its space into cells. */
export interface Grid {
  readonly roots: readonly Cell[];
  /** The cells under which a field's value is indexed. Throws if the index cannot take it. */
  place(value: Value): Placement;
  /** Cells that hold all of the area between them, or `undefined` if this grid cannot answer for it. */
  cover(area: Area): readonly Cell[] | undefined;
  /** `undefined` if this grid cannot measure such distances. */
  gauge(near: Near): Gauge | undefined;
}

export const NOWHERE: Placement = { cells: [], isPoint: true };
