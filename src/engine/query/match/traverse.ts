import { Doc } from '../../base/bson/document.js';
import { PathWalker } from '../../base/bson/path-walker.js';
import { isArray, type Value } from '../../base/bson/value.js';
import { type Path, positionOf } from './condition.js';

/** Receives the position, in the outermost array on a path, of the element that matched. */
export interface Found {
  position: number | undefined;
}

export type Test = (value: Value | undefined, found?: Found) => boolean;

/**
 * Whether any value that `path` reaches passes `test`. A path fans out over the documents in an array, and a
 * numeric part also names a position. A missing field is tested as `undefined`.
 *
 * @param expands Whether an array at the end of the path offers its elements as well as itself.
 */
export function anyAtPath(path: Path, expands: boolean, test: Test): Test {
  if (path.length === 0) return test;
  const walker = new PathWalker(path);

  function visit(start: Value | undefined, from: number, found: Found | undefined): boolean {
    const value = walker.walk(start, from);
    if (!isArray(value)) return test(value);
    if (walker.depth < path.length) return visitElements(value, walker.depth, found);
    for (let at = 0; expands && at < value.length; at++) if (test(value[at])) return foundAt(found, at);
    return test(value, found);
  }

  function visitElements(array: readonly Value[], depth: number, found: Found | undefined): boolean {
    const named = positionOf(path[depth] as string);
    for (let at = 0; at < array.length; at++) {
      const element = array[at];
      if (element instanceof Doc && visit(element, depth, undefined)) return foundAt(found, at);
      if (at !== named) continue;
      if (depth + 1 === path.length) {
        if (test(element)) return true;
      } else if ((element instanceof Doc || isArray(element)) && visit(element, depth + 1, found)) return true;
    }
    return false;
  }

  return (subject, found) => visit(subject, 0, found);
}

export function foundAt(found: Found | undefined, position: number): true {
  if (found) found.position = position;
  return true;
}
