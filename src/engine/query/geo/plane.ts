import { Doc } from '../../base/bson/document.js';
import { formatValue } from '../../base/bson/format.js';
import { isNumeric, toNumber } from '../../base/bson/numbers.js';
import { isArray, type Value } from '../../base/bson/value.js';
import { CommandError } from '../../base/errors.js';
import { charge } from '../effort.js';

/** A pair of coordinates: on a plane, or a longitude and a latitude in degrees. */
export interface Position {
  readonly x: number;
  readonly y: number;
}

export interface Box {
  readonly low: Position;
  readonly high: Position;
}

export const badGeometry = (problem: string): CommandError => new CommandError('BadValue', problem);

export const tooIntricate = (): CommandError =>
  new CommandError('ExceededTimeLimit', 'A geometry is too intricate to check in time; simplify it');

/**
 * Real shapes take time about in proportion to their size, but one whose long edges all lie close together takes time
 * by the square of it. So each comparison of edges, and each visit to a polygon, is charged.
 */
export const chargeGeometry = (steps: number): void => charge(steps, tooIntricate);

export const isBadGeometry = (error: unknown): boolean => error instanceof CommandError && error.is('BadValue');

/** Coordinates may be an array or the fields of a document, whatever their names. */
export const membersOf = (value: Value | undefined): readonly Value[] | undefined =>
  isArray(value) ? value : value instanceof Doc ? value.fields.map((field) => field[1]) : undefined;

/** @param extras Whether more may follow the two coordinates, as an altitude does. */
export function parsePosition(value: Value | undefined, extras: 'ignore' | 'refuse'): Position {
  const members = membersOf(value);
  if (!members) throw badGeometry(`Point must be an array or object, not ${formatValue(value)}`);
  const [first, second] = members;
  if (!isNumeric(first) || !isNumeric(second)) throw badGeometry('Point must only contain numeric elements');
  if (members.length > 2 && extras === 'refuse') throw badGeometry('Point must only contain two numeric elements');
  const [x, y] = [toNumber(first), toNumber(second)];
  if (!Number.isFinite(x) || !Number.isFinite(y)) throw badGeometry('Point coordinates must be finite numbers');
  return { x, y };
}

export function boxAround(positions: readonly Position[]): Box {
  const [low, high] = [{ ...(positions[0] as Position) }, { ...(positions[0] as Position) }];
  for (const { x, y } of positions) {
    [low.x, low.y] = [Math.min(low.x, x), Math.min(low.y, y)];
    [high.x, high.y] = [Math.max(high.x, x), Math.max(high.y, y)];
  }
  return { low, high };
}

export const boxesMeet = (a: Box, b: Box): boolean =>
  a.low.x <= b.high.x && b.low.x <= a.high.x && a.low.y <= b.high.y && b.low.y <= a.high.y;

export const isInBox = (position: Position, box: Box): boolean => boxesMeet({ low: position, high: position }, box);

export const flatDistance = (a: Position, b: Position): number => Math.sqrt((a.x - b.x) ** 2 + (a.y - b.y) ** 2);

export const clamp = (value: number, low: number, high: number): number => Math.min(Math.max(value, low), high);

export const flatDistanceToBox = (from: Position, { low, high }: Box): number =>
  flatDistance(from, { x: clamp(from.x, low.x, high.x), y: clamp(from.y, low.y, high.y) });

/** A position is inside if it is on an edge, or if a ray from it crosses the edges an odd number of times. */
export function isInFlatPolygon({ x, y }: Position, corners: readonly Position[]): boolean {
  chargeGeometry(corners.length);
  let isInside = false;
  let from = corners.at(-1) as Position;
  for (const to of corners) {
    if (y >= Math.min(from.y, to.y) && y <= Math.max(from.y, to.y)) {
      const side = (to.x - from.x) * (y - from.y) - (to.y - from.y) * (x - from.x);
      if (side === 0 && x >= Math.min(from.x, to.x) && x <= Math.max(from.x, to.x)) return true;
      if (from.y > y !== to.y > y && side > 0 === to.y > from.y) isInside = !isInside;
    }
    from = to;
  }
  return isInside;
}
