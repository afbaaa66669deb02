import { compareStrings } from '../../base/bson/compare.js';
import { CommandError } from '../../base/errors.js';
import { COMMAND_DEPTH_MAX } from '../../base/limits.js';
import { positionOf, splitPath } from '../match/condition.js';
import { badValue } from '../match/operands.js';
import type { Modifier } from './modifier.js';

/** An update's paths as a tree, with a modifier at each leaf. */
export type Node = Modifier | Branch;

export const POSITIONAL = '$';

/** Whether a part of a path is `$[]` or `$[identifier]`. */
export const isElementSelector = (part: string): boolean => part.startsWith('$[') && part.endsWith(']');

export const conflictAt = (path: string): CommandError =>
  new CommandError('ConflictingUpdateOperators', `Update created a conflict at '${path}'`);

export class Branch {
  readonly children = new Map<string, Node>();
  #ordered: readonly (readonly [string, Node])[] | undefined;

  /** @param selectsElements Whether its children are element selectors. Otherwise none of them is. */
  constructor(readonly selectsElements = false) {}

  /** MongoDB creates new fields in this order: by name, and numbers by value. */
  get ordered(): readonly (readonly [string, Node])[] {
    this.#ordered ??= [...this.children].sort(
      ([a], [b]) => (positionOf(a) >= 0 && positionOf(b) >= 0 && a.length - b.length) || compareStrings(a, b),
    );
    return this.#ordered;
  }

  /** False if the path overlaps one that is there already. */
  add(path: readonly string[], modifier: Modifier): boolean {
    const [part, next] = path as [string, string?];
    let child = this.children.get(part);
    if (next === undefined) return !child && Boolean(this.children.set(part, modifier));
    child ??= new Branch(isElementSelector(next));
    this.children.set(part, child);
    return (
      child instanceof Branch && child.selectsElements === isElementSelector(next) && child.add(path.slice(1), modifier)
    );
  }
}

export function parseUpdatePath(dotted: string): readonly string[] {
  const path = splitPath(dotted);
  if (path.includes('')) {
    throw new CommandError('EmptyFieldName', `The update path '${dotted}' contains an empty field name`);
  }
  if (path.length > COMMAND_DEPTH_MAX) throw new CommandError('Overflow', 'An update path is nested too deeply');
  if (path[0] === POSITIONAL || isElementSelector(path[0] as string)) {
    throw badValue(`Cannot have a positional element in the first position of the path '${dotted}'`);
  }
  if (path.indexOf(POSITIONAL) !== path.lastIndexOf(POSITIONAL)) {
    throw badValue(`Too many positional (i.e. '$') elements found in path '${dotted}'`);
  }
  return path;
}

/** Joins two subtrees that turn out to name one array element. `undefined` if they overlap. */
export function merge(a: Node, b: Node): Node | undefined {
  if (!(a instanceof Branch && b instanceof Branch) || a.selectsElements !== b.selectsElements) return undefined;
  const merged = new Branch(a.selectsElements);
  for (const [part, child] of [...a.children, ...b.children]) {
    const rival = merged.children.get(part);
    const joined = rival ? merge(rival, child) : child;
    if (!joined) return undefined;
    merged.children.set(part, joined);
  }
  return merged;
}
