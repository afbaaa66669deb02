import { identical } from '../../base/bson/compare.js';
import { Doc } from '../../base/bson/document.js';
import { isArray, type Value } from '../../base/bson/value.js';
import { type Change, changeOf, described, type Place, replaced, type Updated } from './description.js';

/** Past this many parts of one array or document, comparing them takes too long, and it is described as a whole. */
const PARTS_MAX = 10_000;

/** Describes an update that is known only by its result, as a pipeline's is. */
export function diff(before: Doc, after: Doc): Updated {
  const changes: Change[] = [];
  return diffFields(before, after, undefined, changes) && changes.length > 0
    ? described(after, changes)
    : replaced(after);
}

function diffValue(before: Value | undefined, after: Value, place: Place, changes: Change[]): void {
  const mark = changes.length;
  const inParts =
    before instanceof Doc
      ? after instanceof Doc && diffFields(before, after, place, changes)
      : isArray(before) && isArray(after) && diffElements(before, after, place, changes);
  if (inParts && changes.length > mark) return;
  changes.length = mark;
  changes.push(changeOf(place, after));
}

/** False if paths cannot express the change: they neither move a field nor reach every name. */
function diffFields(before: Doc, after: Doc, parent: Place | undefined, changes: Change[]): boolean {
  if (before.fields.length + after.fields.length > 4 * PARTS_MAX) return false;
  const old = new Map(before.fields);
  const now = new Map(after.fields);
  if (old.size < before.fields.length || now.size < after.fields.length) return false;
  const kept = before.fields.filter(([name]) => now.has(name));
  if (kept.some(([name], at) => after.fields[at]?.[0] !== name)) return false;

  const names = new Set([...old.keys(), ...now.keys()]);
  const rivals = countByFirstPart(names);
  for (const name of names) {
    const [was, is] = [old.get(name), now.get(name)];
    if (was !== undefined && is !== undefined && identical(was, is)) continue;
    // A path has one reading if no sibling begins as this name does, and a name with a dot is there to be found.
    if (name === '' || rivals.get(firstPart(name)) !== 1 || (was === undefined && name.includes('.'))) return false;
    const place = { parent, part: name };
    if (is === undefined) changes.push(changeOf(place, undefined));
    else diffValue(was, is, place, changes);
  }
  return true;
}

const firstPart = (name: string): string => name.split('.', 1)[0] as string;

function countByFirstPart(names: Iterable<string>): Map<string, number> {
  const counts = new Map<string, number>();
  for (const name of names) counts.set(firstPart(name), (counts.get(firstPart(name)) ?? 0) + 1);
  return counts;
}

/** False if most elements were replaced, when the array itself says so more briefly. */
function diffElements(before: readonly Value[], after: readonly Value[], parent: Place, changes: Change[]): boolean {
  if (after.length < before.length) changes.push({ kind: 'truncated', place: parent, size: after.length });
  const mark = changes.length;
  let replacedCount = 0;
  for (const [at, element] of after.entries()) {
    const was = before[at];
    if (was !== undefined && identical(was, element)) continue;
    const place = { parent, part: at };
    diffValue(was, element, place, changes);
    if (changes.length - mark > PARTS_MAX) return false;
    if (changes.at(-1)?.place === place && ++replacedCount > after.length / 2) return false;
  }
  return true;
}
