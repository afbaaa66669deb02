import type { Span } from '../../../base/bson/key.js';
import { boundsOf } from '../../../query/indexes/bounds.js';
import type { Interval } from '../../../query/indexes/intervals.js';
import { type Condition, conjunctsOf, type Path } from '../../../query/match/condition.js';
import type { EventKeys, KeyFilter, KeyTest } from '../../../storage/history/events/event-keys.js';

// What a stream's filter says of the keys of the events that it wants. The bounds are those that a query's planner
// would read from an index on the field.

/** How a field of the filter gives keys to events, if it can. */
export type KeysOfField = (path: Path, takesArrays: boolean) => EventKeys | undefined;

/** Fields that are tried for each conjunction, and tests in one filter. A longer filter is rare, and costly to plan. */
const FIELDS_MAX = 8;
const TESTS_MAX = 64;
/** Of one filter. Its stream is filed under each of them in one step. */
const KEYS_MAX = 20_000;
const RANGES_MAX = 1000;

const NO_VARIABLES = new Map();

const boundsOn = (condition: Condition, path: Path, multikey: boolean) =>
  boundsOf(condition, {
    path,
    multikey,
    descending: false,
    collation: undefined,
    keyCollation: undefined,
    variables: NO_VARIABLES,
  });

/** The keys of the values that a field must have one of, if the condition pins it to some. */
export function pinnedKeys(condition: Condition, path: Path): string[] | undefined {
  const bounds = boundsOn(condition, path, true);
  return bounds && bounds.length <= KEYS_MAX && bounds.every(({ exact }) => exact)
    ? bounds.map(({ from }) => from)
    : undefined;
}

/** The first few fields that are named by clauses which must all hold. */
export function fieldsOf(condition: Condition): Path[] {
  const paths = new Map<string, Path>();
  for (const clause of conjunctsOf(condition)) {
    if ('path' in clause && paths.size < FIELDS_MAX) paths.set(clause.path.join('.'), clause.path);
  }
  return [...paths.values()];
}

/**
 * Undefined if the condition bounds no field. Strings must be compared by their bytes.
 *
 * @param choices The kinds of field to use, the most telling first.
 */
export function keyFilterOf(condition: Condition, choices: readonly KeysOfField[]): KeyFilter | undefined {
  const tests = testsOf(condition, choices, choices);
  if (!tests) return undefined;
  const merged = [...groupBySource(tests)];
  const count = (part: 'keys' | 'ranges') => merged.reduce((total, test) => total + test[part].length, 0);
  return merged.length <= TESTS_MAX && count('keys') <= KEYS_MAX && count('ranges') <= RANGES_MAX ? merged : undefined;
}

function testsOf(
  condition: Condition,
  [choice, ...lesser]: readonly KeysOfField[],
  all: readonly KeysOfField[],
): KeyTest[] | undefined {
  if (!choice) return undefined;
  const test = testOfOneField(condition, choice);
  if (test) return [test];
  // Alternatives are tried once, after the best kind of field has failed.
  const byBranch = choice === all[0] ? testsOfBranches(condition, all) : undefined;
  return byBranch ?? testsOf(condition, lesser, all);
}

function testsOfBranches(condition: Condition, choices: readonly KeysOfField[]): KeyTest[] | undefined {
  for (const clause of conjunctsOf(condition)) {
    if (clause.op !== '$or' || clause.clauses.length > RANGES_MAX) continue;
    const branches = clause.clauses.map((branch) => testsOf(branch, choices, choices));
    if (branches.every((tests) => tests !== undefined)) return branches.flat();
  }
  return undefined;
}

function testOfOneField(condition: Condition, keysOfField: KeysOfField): KeyTest | undefined {
  const paths = fieldsOf(condition);
  for (const path of paths) {
    const source = keysOfField(path, true);
    const keys = source && pinnedKeys(condition, path);
    if (source && keys) return { source, keys, ranges: [] };
  }
  for (const path of paths) {
    const source = keysOfField(path, false);
    const bounds = source && boundsOn(condition, path, false);
    if (source && bounds && bounds.length <= RANGES_MAX) return { source, keys: [], ranges: bounds.map(toSpan) };
  }
  return undefined;
}

const toSpan = ({ from, to }: Interval): Span => ({ from, to });

function* groupBySource(tests: readonly KeyTest[]): Generator<KeyTest> {
  const groups = new Map<string, KeyTest[]>();
  for (const test of tests) if (!groups.get(test.source.name)?.push(test)) groups.set(test.source.name, [test]);
  for (const group of groups.values()) {
    const { source } = group[0] as KeyTest;
    yield {
      source,
      keys: [...new Set(group.flatMap(({ keys }) => keys))],
      ranges: group.flatMap(({ ranges }) => ranges),
    };
  }
}
