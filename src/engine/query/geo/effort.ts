import { CommandError } from '../../base/errors.js';
import { GEOMETRY_TIME } from '../../base/limits.js';
import { TimeAllowance } from '../time-allowance.js';
import type { Shape } from './shape.js';

/** Work on so few vertices is quick even if every edge must be compared with every other. */
const QUICK_VERTICES_MAX = 32;

/**
 * Bounds the time of one query's, or one document's, geometry. Real shapes take time about in proportion to their size,
 * but one whose long edges all lie close together takes time by the square of it.
 */
export class Effort {
  readonly #allowance = new TimeAllowance();

  /** @param shapes The one that the work is about, and any others that it touches. */
  spend<T>(shapes: readonly [Shape, ...Shape[]], work: () => T): T {
    if (shapes.reduce((count, { vertexCount }) => count + vertexCount, 0) <= QUICK_VERTICES_MAX) return work();
    const allowedMs = 1 + shapes[0].vertexCount / GEOMETRY_TIME.verticesPerMs;
    const done = this.#allowance.run({ ...GEOMETRY_TIME, allowedMs }, work, () => {
      for (const polygon of shapes.flatMap(({ polygons }) => polygons)) polygon.reset();
    });
    if (!done) throw new CommandError('ExceededTimeLimit', 'A geometry is too intricate to check in time; simplify it');
    return done.result;
  }
}
