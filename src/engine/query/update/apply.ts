import { identical } from '../../base/bson/compare.js';
import { Doc } from '../../base/bson/document.js';
import { formatValue } from '../../base/bson/format.js';
import { isArray, type Value } from '../../base/bson/value.js';
import { CommandError } from '../../base/errors.js';
import {
  ARRAY_PADDING_MAX,
  DESCRIPTION_PATH_BYTES_MAX,
  INTERMEDIATE_BYTES_MAX,
  UPDATE_STEPS_MAX,
} from '../../base/limits.js';
import { ITEMS_PER_STEP, type Sliced } from '../../base/structures/sliced.js';
import { badValue } from '../match/operands.js';
import type { ArrayFilters } from './array-filters.js';
import { type Change, changeOf, dotted, type Place } from './description.js';
import type { Modifier, Target } from './modifier.js';
import { patch } from './patch.js';
import { Branch, conflictAt, merge, type Node, POSITIONAL } from './tree.js';

/** Above this many fields to find in one document, a table beats scanning for each. */
const SCANNED_FIELDS_MAX = 8;
/** What an array element is counted as until it is written: about its type and its name. */
const ELEMENT_BYTES = 8;
const ELEMENTS_PER_STEP = 256;
/** The paths of more changes than this in one array are about as long as a description may have. */
const DESCRIBED_ELEMENTS_MAX = DESCRIPTION_PATH_BYTES_MAX / 8;

/** Reading or writing such a value is a step by itself. */
const isLong = (value: Value | undefined): boolean => isArray(value) && value.length > ITEMS_PER_STEP;

/** One application of a tree of modifiers to one document. Whatever does not change is returned as it came. */
export class Application implements Target {
  readonly changes: Change[] = [];
  /** One small update can reach many elements, so growth is checked as it happens. */
  #grownBytes = 0;
  #steps = 0;

  constructor(
    readonly before: Doc,
    readonly inserting: boolean,
    /** The size of the update, which may always be read once. */
    private readonly updateBytes: number,
    /** What `$` stands for. */
    private readonly position?: number,
    private readonly arrayFilters?: ArrayFilters,
  ) {}

  run(root: Branch): Sliced<Doc> {
    return this.#fields(root, this.before, undefined);
  }

  /** Under `$[]`, the work is the size of the update times the length of the array. */
  spend(steps: number): void {
    this.#steps += steps;
    if (this.#steps <= UPDATE_STEPS_MAX + (this.before.byteLength + this.updateBytes) / 2) return;
    throw new CommandError('Overflow', 'An update does too much to one document; send it in parts');
  }

  *#node(node: Node, current: Value | undefined, place: Place): Sliced<Value | undefined> {
    this.spend(1);
    if (isLong(current)) yield;
    if (!(node instanceof Branch)) {
      const next = node.apply(current, place, this);
      return this.#leaf(node, current, node.finish && isArray(next) ? yield* node.finish(next) : next, place);
    }
    if (isArray(current)) return yield* this.#elements(node, current, place);
    if (current instanceof Doc && !node.selectsElements) return yield* this.#fields(node, current, place);
    if (current !== undefined) {
      this.#checkUnreachable(node, current, place);
      return current;
    }
    if (node.selectsElements) throw notAnArray(undefined, place);
    // A path that creates its parents is described from the first new one.
    const mark = this.changes.length;
    const created = yield* this.#fields(node, Doc.EMPTY, place);
    return created === Doc.EMPTY ? undefined : this.#describeWhole(mark, place, created);
  }

  #leaf(modifier: Modifier, current: Value | undefined, result: Value | undefined, place: Place): Value | undefined {
    // An element cannot be taken out without moving the others.
    const next = result === undefined && current !== undefined && typeof place.part === 'number' ? null : result;
    if (next === current || (next !== undefined && current !== undefined && identical(next, current))) return current;
    if (isArray(next)) this.#grow(ELEMENT_BYTES * (next.length - (isArray(current) ? current.length : 0)));
    const { appendsFrom = Infinity } = modifier;
    const isAppended =
      isArray(current) && current.length >= appendsFrom && isArray(next) && extendsArray(next, current);
    if (isAppended && next.length - current.length <= DESCRIBED_ELEMENTS_MAX) {
      for (let at = current.length; at < next.length; at++) {
        this.changes.push(changeOf({ parent: place, part: at }, next[at]));
      }
    } else this.changes.push(changeOf(place, next));
    return next;
  }

  *#fields(branch: Branch, doc: Doc, parent: Place | undefined): Sliced<Doc> {
    const grownBefore = this.#grownBytes;
    const fields = branch.children.size > SCANNED_FIELDS_MAX ? new Map(doc.fields.toReversed()) : doc;
    const edits = new Map<string, Value | undefined>();
    for (const [part, child] of this.#resolved(branch, parent).ordered) {
      const current = fields.get(part);
      const next = yield* this.#node(child, current, { parent, part });
      if (next !== current) edits.set(part, next);
      if (isLong(next)) yield;
    }
    if (edits.size === 0) return doc;
    const patched = patch(doc, edits);
    this.#grownBytes = grownBefore;
    this.#grow(patched.byteLength - doc.byteLength);
    return patched;
  }

  *#elements(branch: Branch, array: readonly Value[], parent: Place): Sliced<readonly Value[]> {
    const mark = this.changes.length;
    let edited: Value[] | undefined;
    let isDescribedWhole = false;
    const nodes = branch.selectsElements ? this.#selected(branch, array, parent) : this.#named(branch, array, parent);
    for (const [at, node] of nodes) {
      if (at % ELEMENTS_PER_STEP === 0) yield;
      if (!node) continue;
      const next = yield* this.#node(node, array[at], { parent, part: at });
      isDescribedWhole ||= this.changes.length - mark > DESCRIBED_ELEMENTS_MAX;
      if (isDescribedWhole) this.changes.length = mark;
      if (next === array[at]) continue;
      edited ??= [...array];
      const padding = at - edited.length;
      if (padding > ARRAY_PADDING_MAX) {
        throw new CommandError(34, `can't backfill more than ${ARRAY_PADDING_MAX} elements`);
      }
      if (padding > 0) {
        // Consumers differ on what lies before an element set past the end, so they are given the nulls.
        isDescribedWhole = true;
        this.#grow(ELEMENT_BYTES * padding);
        while (edited.length < at) edited.push(null);
      }
      edited[at] = next as Value;
    }
    return edited && isDescribedWhole ? this.#describeWhole(mark, parent, edited) : (edited ?? array);
  }

  /** Each element, with what is to be done to it if `$[]` or `$[identifier]` picks it. */
  *#selected(branch: Branch, array: readonly Value[], parent: Place): Generator<[number, Node | undefined]> {
    for (const [at, element] of array.entries()) {
      let node: Node | undefined;
      for (const [selector, child] of branch.children) {
        this.spend(node instanceof Branch ? 1 + node.children.size : 1);
        if (this.arrayFilters?.get(selector)?.(element) ?? true) node = join(node, child, { parent, part: at });
      }
      yield [at, node];
    }
  }

  /** The elements that are named by position. */
  #named(branch: Branch, array: readonly Value[], parent: Place): [number, Node][] {
    const nodes = new Map<number, Node>();
    for (const [part, child] of this.#resolved(branch, parent).ordered) {
      const at = /^\d+$/.test(part) ? Number(part) : undefined;
      if (at === undefined) this.#checkUnreachable(child, array, parent, { parent, part });
      else nodes.set(at, join(nodes.get(at), child, { parent, part }));
    }
    return [...nodes].sort(([a], [b]) => a - b);
  }

  /** The branch with `$` replaced by the position that the filter matched. */
  #resolved(branch: Branch, parent: Place | undefined): Branch {
    const positional = branch.children.get(POSITIONAL);
    if (!positional) return branch;
    if (this.position === undefined) {
      throw badValue('The positional operator did not find the match needed from the query.');
    }
    const resolved = new Branch();
    for (const [name, child] of branch.children) {
      const part = name === POSITIONAL ? String(this.position) : name;
      resolved.children.set(part, join(resolved.children.get(part), child, { parent, part }));
    }
    return resolved;
  }

  /** A path cannot go on through `obstacle`, which is an error unless all that lies beyond it does nothing. */
  #checkUnreachable(node: Node, obstacle: Value, obstaclePlace: Place, place = obstaclePlace): void {
    this.spend(1);
    if (node instanceof Branch) {
      if (node.selectsElements) throw notAnArray(place === obstaclePlace ? obstacle : undefined, place);
      for (const [part, child] of this.#resolved(node, place).ordered) {
        this.#checkUnreachable(child, obstacle, obstaclePlace, { parent: place, part });
      }
    } else if (node.needsViablePath || node.apply(undefined, place, this) !== undefined) {
      const element = `{${obstaclePlace.part}: ${formatValue(obstacle)}}`;
      throw new CommandError('PathNotViable', `Cannot create field '${dotted(place)}' in element ${element}`);
    }
  }

  #describeWhole<T extends Value>(mark: number, place: Place, value: T): T {
    this.changes.length = mark;
    this.changes.push(changeOf(place, value));
    return value;
  }

  #grow(bytes: number): void {
    this.#grownBytes += bytes;
    if (this.#grownBytes > INTERMEDIATE_BYTES_MAX) {
      throw new CommandError('BSONObjectTooLarge', 'the document would be too large after the update');
    }
  }
}

function join(a: Node | undefined, b: Node, place: Place): Node {
  const joined = a ? merge(a, b) : b;
  if (!joined) throw conflictAt(dotted(place));
  return joined;
}

const notAnArray = (value: Value | undefined, place: Place): CommandError =>
  badValue(
    value === undefined
      ? `The path '${dotted(place)}' must exist in the document in order to apply array updates.`
      : `Cannot apply array updates to non-array element ${dotted(place)}: ${formatValue(value)}`,
  );

const extendsArray = (longer: readonly Value[], array: readonly Value[]): boolean =>
  array.every((element, at) => element === longer[at]);
