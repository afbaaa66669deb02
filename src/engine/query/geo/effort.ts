import { GEOMETRY_TIME } from '../../base/limits.js';
import { TimeAllowance } from '../time-allowance.js';
import { tooIntricate } from './plane.js';
import type { Shape } from './shape.js';

/** Work on so few vertices is quick even if every edge must be compared with every other. */
const QUICK_VERTICES_MAX = 200;

const verticesOf = (shapes: readonly Shape[]): number => shapes.reduce((sum, { vertexCount }) => sum + vertexCount, 0);

/**
 * Bounds the time of one query's geometry. Real shapes take time about in proportion to their size,
 * but one whose long edges all lie close together takes time by the square of it.
 */
export class Effort {
  readonly #allowance = new TimeAllowance();
  /** A shape that comes again, as a query's does, has built its indexes and is allowed no more time. */
  readonly #met = new WeakSet<Shape>();

  spend<T>(shapes: readonly Shape[], work: () => T): T {
    if (verticesOf(shapes) <= QUICK_VERTICES_MAX) return work();
    const allowedMs = 1 + verticesOf(shapes.filter((shape) => !this.#met.has(shape))) / GEOMETRY_TIME.verticesPerMs;
    for (const shape of shapes) this.#met.add(shape);
    const done = this.#allowance.run({ ...GEOMETRY_TIME, allowedMs }, work);
    if (!done) throw tooIntricate();
    return done.result;
  }
}
