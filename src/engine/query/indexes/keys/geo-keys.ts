import type { Doc } from '../../../base/bson/document.js';
import { encodeKey, KEY_END, type Span } from '../../../base/bson/key.js';
import type { PathWalker } from '../../../base/bson/path-walker.js';
import type { Value } from '../../../base/bson/value.js';
import { CommandError } from '../../../base/errors.js';
import { GEO_KEYS_MAX } from '../../../base/limits.js';
import type { Sliced } from '../../../base/structures/sliced.js';
import { ancestorsOf, type Cell, type Grid, numberOf, numbersWithin } from '../../geo/cells.js';
import { FlatGrid } from '../../geo/flat-grid.js';
import { SPHERE_GRID } from '../../geo/sphere-grid.js';
import type { Path } from '../../match/condition.js';
import { anyAtPath } from '../../match/traverse.js';
import { type Tuple, type Tuples, tuplesOf } from '../../tuples.js';
import { flatBoundsOf } from '../specs/geo-spec.js';

// A geospatial field is keyed by the numbers of its cells. It counts as holding arrays once any document has had more
// there than one point, and until then a search need not look for shapes in the larger cells.

/** For each field of an index, its grid if it is geospatial. */
export type Grids = readonly (Grid | undefined)[];

export const gridsOf = (spec: Doc): Grids =>
  (spec.get('key') as Doc).fields.map(([, type]) =>
    type === '2dsphere' ? SPHERE_GRID : type === '2d' ? new FlatGrid(...flatBoundsOf(spec)) : undefined,
  );

/** The values on a path, where an array at its end is one value. */
function geometriesAt(doc: Doc, path: Path): Value[] {
  const values: Value[] = [];
  anyAtPath(path, false, (value) => {
    if (value !== undefined) values.push(value);
    return false;
  })(doc);
  return values;
}

/**
 * Every combination of the fields' values. There are none unless the document has some geometry.
 *
 * @param validates Whether to make the slow checks too, which a document that is already stored has passed.
 */
export function* geoTuples(doc: Doc, paths: readonly PathWalker[], grids: Grids, validates: boolean): Sliced<Tuples> {
  const columns: Tuple[] = [];
  let arrayFields = 0;
  let hasGeometry = false;
  for (const [at, path] of paths.entries()) {
    const grid = grids[at];
    if (!grid) {
      const column = tuplesOf(doc, [path], () => new Error('one path cannot lead into two arrays'));
      arrayFields |= column.arrayFields << at;
      columns.push(column.tuples.map(([value]) => value));
      continue;
    }
    const values = geometriesAt(doc, path.names);
    const numbers: bigint[] = [];
    for (const value of values) {
      const { cells, isPoint, validate } = grid.place(value);
      if (!isPoint || values.length > 1) arrayFields |= 1 << at;
      for (const cell of cells) numbers.push(numberOf(cell));
      if (numbers.length > GEO_KEYS_MAX) break;
      yield;
      if (validates && validate) yield* validate();
    }
    hasGeometry ||= numbers.length > 0;
    columns.push(numbers.length > 0 ? numbers : [undefined]);
  }
  if (!hasGeometry) return { tuples: [], arrayFields };
  if (columns.reduce((count, { length }) => count * length, 1) > GEO_KEYS_MAX) {
    throw new CommandError(16755, `Can't extract geo keys: a document may have at most ${GEO_KEYS_MAX} in one index`);
  }
  const combine = (tuples: readonly Tuple[], column: Tuple) =>
    tuples.flatMap((tuple) => column.map((value) => [...tuple, value]));
  return { tuples: columns.reduce(combine, [[]]), arrayFields };
}

/** The keys of all that is indexed under a cell or under any within it. */
export function keysWithin(cell: Cell): Span {
  const [first, last] = numbersWithin(cell);
  return { from: encodeKey(first), to: encodeKey(last) + KEY_END };
}

/** The keys of the shapes that are indexed under this very cell. */
export function keysOn(cell: Cell): Span {
  const key = encodeKey(numberOf(cell));
  return { from: key, to: key + KEY_END };
}

/** The keys of all that may reach into the cells. */
export function keysMeeting(cells: readonly Cell[], hasShapes: boolean): Span[] {
  const ancestors = new Set(hasShapes ? cells.flatMap(ancestorsOf) : []);
  return [...cells.map(keysWithin), ...[...ancestors].map(keysOn)];
}
