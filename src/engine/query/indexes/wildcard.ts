import type { Collation } from '../../base/bson/collation.js';
import { Doc } from '../../base/bson/document.js';
import { encodeKey, type Key } from '../../base/bson/key.js';
import { Rank } from '../../base/bson/order.js';
import { isArray, type Value } from '../../base/bson/value.js';
import type { Environment } from '../environment.js';
import { type Condition, conjunctsOf, type Path } from '../match/condition.js';
import { boundsOf } from './bounds.js';
import { coarsened, type Interval } from './intervals.js';

// A wildcard index is keyed by a dotted path and then a value, for every value under its root that is no document or
// array. That is a stored format.

/** The paths and values of a document, at and under `root`. With no root, all but its `_id`. */
export function leavesOf(doc: Doc, root: Path): [path: string, value: Value][] {
  const leaves: [string, Value][] = [];
  function visit(value: Value, path: string, depth: number): void {
    if (isArray(value)) {
      // Only a position leads into an array within an array, and no query with one uses the index.
      for (const element of value) if (!isArray(element)) visit(element, path, depth);
    } else if (value instanceof Doc) {
      for (const [name, inner] of value.fields) {
        const isWanted = depth < root.length ? name === root[depth] : depth > 0 || name !== '_id';
        if (isWanted) visit(inner, depth === 0 ? name : `${path}.${name}`, depth + 1);
      }
    } else if (depth >= root.length) leaves.push([path, value]);
  }
  visit(doc, '', 0);
  return leaves;
}

const rankKey = (rank: number): Key => String.fromCharCode(rank);

/** A missing field, a document or an array can match without having an entry. */
const findsOnlyLeaves = ({ from, to }: Interval): boolean =>
  from > rankKey(Rank.null + 1) && (to <= rankKey(Rank.object) || from > rankKey(Rank.array + 1));

/** Spans that hold every match, by one of the paths that the condition names. `undefined` if none will do. */
export function wildcardSpans(
  keyCollation: Collation | undefined,
  root: Path,
  condition: Condition,
  env: Environment,
): Interval[] | undefined {
  const isIndexed = (path: Path) => (root.length > 0 ? root.every((part, at) => part === path[at]) : path[0] !== '_id');
  const choices = conjunctsOf(condition).flatMap((clause) => {
    if (!('path' in clause) || !isIndexed(clause.path)) return [];
    const exactBounds = boundsOf(clause, {
      ...env,
      path: clause.path,
      descending: false,
      multikey: true,
      keyCollation,
    });
    const bounds = exactBounds && coarsened(exactBounds);
    if (!bounds?.every(findsOnlyLeaves)) return [];
    const prefix = encodeKey(clause.path.join('.'));
    return [bounds.map(({ from, to, exact }) => ({ from: prefix + from, to: prefix + to, exact }))];
  });
  return choices.find((spans) => spans.every(({ exact }) => exact)) ?? choices[0];
}
