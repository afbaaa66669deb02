import { compareValues, identical } from '../../base/bson/compare.js';
import { Doc } from '../../base/bson/document.js';
import { formatValue } from '../../base/bson/format.js';
import { isArray, Timestamp, type Value } from '../../base/bson/value.js';
import { CommandError } from '../../base/errors.js';
import { runToEnd, type Sliced } from '../../base/structures/sliced.js';
import { withEffort } from '../effort.js';
import type { Environment } from '../environment.js';
import { bytesOfFields } from '../field-bytes.js';
import { matchedPosition } from '../match/compile.js';
import { badValue } from '../match/operands.js';
import { compileTransform } from '../pipeline/transform.js';
import { Application } from './apply.js';
import { type ArrayFilters, compileArrayFilters } from './array-filters.js';
import { ARRAY_OPERATORS } from './array-operators.js';
import { described, replaced, topOf, type Updated } from './description.js';
import { diff } from './diff.js';
import { FIELD_OPERATORS, rename } from './field-operators.js';
import type { Modifier } from './modifier.js';
import { seedOf } from './seed.js';
import { Branch, conflictAt, isElementSelector, POSITIONAL, parseUpdatePath } from './tree.js';

export type { Updated };

/** The caller checks the size and the depth of what comes out. */
export interface Update {
  readonly isReplacement: boolean;
  /**
   * `undefined` if no byte changed. As in MongoDB, a replacement without an `_id` always counts as a change.
   * `before` must match the filter.
   */
  apply(before: Doc): Updated | undefined;
  /** Gives the work of `apply` in slices, if it reaches so much of the document that it could take long. */
  applyInSlices?(before: Doc): LongUpdate | undefined;
  /** The document to insert when nothing matches, with `_id` first if it has one. */
  upsert(): Doc;
}

export interface LongUpdate {
  readonly work: Sliced<Updated | undefined>;
  /** About how much memory it holds meanwhile. */
  readonly heldBytes: number;
}

/** An update of arrays up to this size takes some tens of milliseconds. */
const UNSLICED_BYTES_MAX = 512 * 1024;
/** What each byte of an array of small documents becomes, decoded before and after its change. */
const HELD_BYTES_PER_BYTE = 24;

export interface UpdateOptions {
  readonly filter: Doc;
  readonly arrayFilters?: readonly Value[] | undefined;
  readonly keepsEmptyTimestamps?: boolean | undefined;
}

export function compileUpdate(update: Doc | readonly Value[], options: UpdateOptions, env: Environment): Update {
  const { filter, arrayFilters = [] } = options;
  if (isArray(update)) {
    if (arrayFilters.length > 0) {
      throw new CommandError('FailedToParse', 'arrayFilters may not be specified for pipeline-style updates');
    }
    return byPipeline(compileTransform(update, env), filter);
  }
  const tests = arrayFilters.length > 0 ? compileArrayFilters(arrayFilters, env) : undefined;
  return update.fields[0]?.[0].startsWith('$')
    ? byOperators(update, filter, tests, env)
    : byReplacement(update, filter, options.keepsEmptyTimestamps ? undefined : env.variables.get('CLUSTER_TIME'));
}

function byPipeline(transform: (doc: Doc) => Doc, filter: Doc): Update {
  return {
    isReplacement: false,
    apply(before) {
      const after = withIdOf(before, transform(before));
      return identical(before, after) ? undefined : diff(before, after);
    },
    upsert() {
      const seed = seedOf(filter, false);
      return withIdOf(seed, transform(seed));
    },
  };
}

function byReplacement(replacement: Doc, filter: Doc, now: Value | undefined): Update {
  const isUnset = (value: Value) => value instanceof Timestamp && value.seconds === 0 && value.increment === 0;
  // An empty timestamp at the top level asks for the time of the write.
  const stamped = replacement.fields.some(([, value]) => isUnset(value))
    ? Doc.of(
        replacement.fields.map(([name, value]) => [name, name !== '_id' && isUnset(value) ? (now ?? value) : value]),
      )
    : replacement;
  return {
    isReplacement: true,
    apply(before) {
      for (const [name] of replacement.fields) checkTopLevelName(name);
      const after = withIdOf(before, stamped);
      return replacement.get('_id') !== undefined && identical(before, after) ? undefined : replaced(after);
    },
    upsert: () => withIdOf(seedOf(filter, true), stamped),
  };
}

const OPERATORS = new Map(Object.entries({ ...FIELD_OPERATORS, ...ARRAY_OPERATORS }));

function byOperators(update: Doc, filter: Doc, arrayFilters: ArrayFilters | undefined, env: Environment): Update {
  const root = new Branch();
  const unusedFilters = arrayFilters && new Set(arrayFilters.keys());
  let positionIn: ((doc: Doc) => number | undefined) | undefined;

  function add(dotted: string, modifier: Modifier): void {
    const path = parseUpdatePath(dotted);
    for (const part of path) {
      if (part === POSITIONAL) positionIn ??= matchedPosition(filter, env);
      if (!isElementSelector(part) || part === '$[]') continue;
      if (!arrayFilters?.has(part)) throw badValue(`No array filter found for ${part} in path '${dotted}'`);
      unusedFilters?.delete(part);
    }
    if (!root.add(path, modifier)) throw conflictAt(dotted);
  }

  for (const [name, operands] of update.fields) {
    const operator = OPERATORS.get(name);
    if (!operator && name !== '$rename') {
      const expected = 'Expected a valid update modifier or pipeline-style update specified as an array';
      throw new CommandError('FailedToParse', `Unknown modifier: ${name}. ${expected}`);
    }
    if (!(operands instanceof Doc)) {
      throw new CommandError('FailedToParse', `Modifiers operate on fields, but ${name} has ${formatValue(operands)}`);
    }
    for (const [path, operand] of operands.fields) {
      if (operator) add(path, operator(operand, path, env));
      else for (const half of rename(path, operand)) add(...half);
    }
  }
  const [unused] = unusedFilters ?? [];
  if (unused) throw new CommandError('FailedToParse', `The array filter for ${unused} was not used in the update`);

  const applicationTo = (before: Doc) =>
    new Application(before, false, update.byteLength, positionIn?.(before), arrayFilters);

  // The filters of `$pull` and of `arrayFilters` are tested once for each element, and share the effort of a step.
  function* inSlices(before: Doc): Sliced<Updated | undefined> {
    const application = applicationTo(before);
    for (const work = application.run(root); ; yield) {
      const step = withEffort('clock', before.byteLength, () => work.next());
      if (!step.done) continue;
      const updated = outcomeOf(application, step.value);
      yield;
      // It may hold the whole array again, and is otherwise encoded in the step that checks the change.
      updated?.description?.toBytes();
      return updated;
    }
  }

  return {
    isReplacement: false,
    apply(before) {
      const application = applicationTo(before);
      const after = withEffort('clock', before.byteLength, () => runToEnd(application.run(root)));
      return outcomeOf(application, after);
    },
    applyInSlices(before) {
      const bytes = before.byteLength > UNSLICED_BYTES_MAX ? bytesOfFields(before, root.children) : 0;
      return bytes > UNSLICED_BYTES_MAX
        ? { work: inSlices(before), heldBytes: HELD_BYTES_PER_BYTE * bytes }
        : undefined;
    },
    upsert() {
      const seed = seedOf(filter, false);
      const doc = runToEnd(new Application(seed, true, update.byteLength, undefined, arrayFilters).run(root));
      if (seed.get('_id') !== undefined && doc.get('_id') === undefined) throw immutableId();
      return withIdOf(seed, doc);
    },
  };
}

function outcomeOf({ before, changes }: Application, after: Doc): Updated | undefined {
  if (after === before) return undefined;
  for (const change of changes) {
    if (topOf(change.place).part === '_id') throw immutableId();
    if (change.kind === 'updated' && !change.place.parent) checkTopLevelName(String(change.place.part));
  }
  return described(after, changes);
}

/** Elsewhere such a name would be taken for an operator. The fields of a DBRef are the exception. */
function checkTopLevelName(name: string): void {
  if (!name.startsWith('$') || /^\$(ref|id|db)$/.test(name)) return;
  const advice = 'use an aggregation pipeline with $replaceWith instead';
  throw new CommandError('DollarPrefixedFieldName', `An update cannot set the $-prefixed field '${name}': ${advice}`);
}

const immutableId = () =>
  new CommandError('ImmutableField', "Performing an update on the path '_id' would modify the immutable field '_id'");

/** `after` with `_id` first, which it inherits if it has none. */
function withIdOf(before: Doc, after: Doc): Doc {
  const [inherited, own] = [before.get('_id'), after.get('_id')];
  const id = own === undefined ? inherited : own;
  if (inherited !== undefined && compareValues(inherited, id) !== 0) throw immutableId();
  if (id === undefined || after.fields[0]?.[0] === '_id') return after;
  return Doc.of([['_id', id], ...after.with('_id', undefined).fields]);
}
