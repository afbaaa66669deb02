import { Doc } from '../base/bson/document.js';
import type { PathWalker } from '../base/bson/path-walker.js';
import { isArray, UNDEFINED, type Value } from '../base/bson/value.js';
import { CommandError } from '../base/errors.js';
import { positionOf } from './match/condition.js';

/** One value for each path, `undefined` where it is missing. */
export type Tuple = readonly (Value | undefined)[];

export interface Tuples {
  readonly tuples: readonly Tuple[];
  /** A bit for each path that met an array, from the lowest. */
  readonly arrayFields: number;
}

/** How far a path has been followed. It stops at its end, at a missing field or at an array. */
interface Cursor {
  readonly path: PathWalker;
  readonly depth: number;
  readonly value: Value | undefined;
  /** Whether the value is an array that is yet to be expanded. */
  readonly open: boolean;
}

/**
 * The values under which a document is indexed or sorted: one tuple for each element of an array on the paths.
 * Paths through one array advance together. An empty array counts as BSON's `undefined`, which is below null.
 *
 * @param parallel The error for two paths that lead into different arrays, whose product could be huge.
 */
export function tuplesOf(doc: Doc, paths: readonly PathWalker[], parallel: (a: string, b: string) => Error): Tuples {
  const values: (Value | undefined)[] = [];
  let arrayFields = 0;
  for (const path of paths) {
    const value = path.walk(doc);
    if (isArray(value)) arrayFields |= 1 << values.length;
    values.push(value);
  }
  if (arrayFields === 0) return { tuples: [values], arrayFields };
  const [only] = values;
  if (paths.length === 1 && paths[0]?.depth === paths[0]?.names.length && isArray(only) && only.length > 0) {
    return { tuples: only.map((element) => [element]), arrayFields };
  }
  const cursors = paths.map((path, at) => ({ path, depth: path.depth, value: values[at], open: isArray(values[at]) }));
  return { tuples: expandAll(cursors, parallel), arrayFields };
}

function expandAll(cursors: readonly Cursor[], parallel: (a: string, b: string) => Error): Tuple[] {
  const tuples: Tuple[] = [];

  function expand(cursors: readonly Cursor[]): void {
    const first = cursors.find((cursor) => cursor.open);
    if (!first) {
      tuples.push(cursors.map((cursor) => cursor.value));
      return;
    }
    const other = cursors.find((cursor) => cursor.open && cursor !== first && arrayPath(cursor) !== arrayPath(first));
    if (other) throw parallel(arrayPath(first), arrayPath(other));
    const array = first.value as readonly Value[];
    // Paths that all name a position reach the same values from every element, so one turn is enough.
    const fansOut = cursors.some((cursor) => cursor.open && namedPosition(cursor, array) < 0);
    for (const [at, element] of (array.length > 0 ? array : [UNDEFINED]).entries()) {
      const entered = cursors.map((cursor) => (cursor.open ? enter(cursor, array, element) : cursor));
      if (fansOut || at === 0) expand(entered);
    }
  }

  expand(cursors);
  return tuples;
}

const arrayPath = ({ path, depth }: Cursor): string => path.names.slice(0, depth).join('.');

function follow(start: Value | undefined, path: PathWalker, from: number): Cursor {
  const value = path.walk(start, from);
  return { path, depth: path.depth, value, open: isArray(value) };
}

function namedPosition({ path, depth }: Cursor, array: readonly Value[]): number {
  const position = positionOf(path.names[depth] ?? '');
  return position < array.length ? position : -1;
}

function enter(cursor: Cursor, array: readonly Value[], element: Value): Cursor {
  const { path, depth } = cursor;
  const part = path.names[depth];
  if (part === undefined) return { path, depth, value: element, open: false };
  const position = namedPosition(cursor, array);
  if (position < 0) return follow(element instanceof Doc ? element : undefined, path, depth);
  if (element instanceof Doc && element.get(part) !== undefined) {
    throw new CommandError(16746, `Ambiguous field name found in array: '${part}' is both a position and a field`);
  }
  const named = array[position];
  if (depth + 1 < path.names.length) return follow(named, path, depth + 1);
  return { path, depth, value: isArray(named) && named.length === 0 ? UNDEFINED : named, open: false };
}
