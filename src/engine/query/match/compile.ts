import { Doc } from '../../base/bson/document.js';
import { isArray, type Value } from '../../base/bson/value.js';
import { charged, type Limit, withEffort } from '../effort.js';
import type { Environment } from '../environment.js';
import { compileExpression, isTruthy } from '../expression/compile.js';
import { type Condition, conjunctsOf, type Leaf, operatorsIn, type Path, splitPath } from './condition.js';
import { compileJsonSchema } from './json-schema.js';
import { leafTest } from './leaves.js';
import { parseFilter } from './parse.js';
import { isSearch, searchTest } from './search.js';
import { anyAtPath, type Found, foundAt, type Test } from './traverse.js';
import { ValueSet } from './value-set.js';

export type Predicate = (doc: Doc) => boolean;

export function compileFilter(filter: Doc, env: Environment): Predicate {
  const test = compileCondition(parseFilter(filter), env);
  // Callers hand predicates to `filter`, whose second argument must not be taken for a `Found`.
  return (doc) => test(doc);
}

/**
 * The position of the array element through which a document matches, which is what `$` stands for in an update
 * or a projection. `undefined` if it does not match, or if no array took part.
 */
export function matchedPosition(filter: Doc, env: Environment): (doc: Doc) => number | undefined {
  const clauses = conjunctsOf(parseFilter(filter))
    // The document has passed any search, which gives no position.
    .filter((clause) => !operatorsIn(clause).some(isSearch))
    .toSorted(inMongoOrder);
  const test = compileCondition({ op: '$and', clauses }, env);
  return (doc) => {
    const found: Found = { position: undefined };
    return test(doc, found) ? found.position : undefined;
  };
}

const EVALUATION_ORDER = [
  '$elemMatch',
  '$size',
  '$eq',
  '$lte',
  '$lt',
  '$gt',
  '$gte',
  '$regex',
  '$mod',
  '$exists',
  '$in',
];

/** Where several arrays match, the last gives the position, so clauses run in the order that MongoDB runs them. */
function inMongoOrder(a: Condition, b: Condition): number {
  const turn = ({ op }: Condition) => EVALUATION_ORDER.indexOf(op) + 1 || EVALUATION_ORDER.length + 1;
  const path = (clause: Condition) => ('path' in clause ? clause.path.join('.') : '');
  return turn(a) - turn(b) || Number(path(a) > path(b)) - Number(path(a) < path(b));
}

/** @param limit What ends a test that takes too long. */
export function compileCondition(condition: Condition, env: Environment, limit: Limit = 'clock'): Test {
  const isCharged = weightOf(condition) > UNCHARGED_WEIGHT_MAX;
  const { collation, variables, metadata } = env;
  const test = compile(condition, { collation, variables, metadata, isCharged });
  if (!isCharged) return test;
  const ownBytes = OPERATOR_BYTES * operatorsIn(condition).length;
  return (subject, found) =>
    withEffort(limit, ownBytes + (subject instanceof Doc ? subject.byteLength : 0), () => test(subject, found));
}

/** A test may read its own operators once too, as if each were this long. */
const OPERATOR_BYTES = 64;

interface Context extends Environment {
  /** Whether each test of a value is charged, which a short and simple filter is spared. */
  readonly isCharged: boolean;
}

/** So few readings of even the largest document end soon enough. */
const UNCHARGED_WEIGHT_MAX = 4;

/** How many times a test may read a document, or infinity if that does not bound its cost. */
function weightOf(condition: Condition): number {
  if ('clauses' in condition) return condition.clauses.reduce((sum, clause) => sum + weightOf(clause), 0);
  if (condition.op === '$elemMatch') return weightOf(condition.condition);
  const hasRegex = condition.op === '$regex' || (condition.op === '$in' && condition.regexes.length > 0);
  const isOpenEnded = hasRegex || 'area' in condition || 'positions' in condition || condition.op === '$jsonSchema';
  return isOpenEnded ? Number.POSITIVE_INFINITY : 1;
}

const chargedIn = ({ isCharged }: Context, test: Test): Test => (isCharged ? charged(test) : test);

const atPath = (path: Path, expands: boolean, test: Test, context: Context): Test =>
  chargedIn(context, anyAtPath(path, expands, chargedIn(context, test)));

function compile(condition: Condition, env: Context): Test {
  switch (condition.op) {
    case '$and': {
      const tests = conjunctTests(condition.clauses, env);
      return (subject, found) => {
        for (const test of tests) if (!test(subject, found)) return false;
        return true;
      };
    }
    case '$or':
    case '$nor': {
      const tests = condition.clauses.map((clause) => compile(clause, env));
      const onMatch = condition.op === '$or';
      return (subject) => {
        for (const test of tests) if (test(subject)) return onMatch;
        return !onMatch;
      };
    }
    case '$text':
    case '$near':
      return searchTest(condition, env);
    case '$jsonSchema':
      return compileJsonSchema(condition.spec);
    case '$expr': {
      const evaluate = compileExpression(condition.spec, env);
      return chargedIn(env, (subject) => isTruthy(evaluate(subject as Doc)));
    }
    case '$elemMatch':
      return atPath(condition.path, false, elementTest(condition, env), env);
    default:
      return atPath(condition.path, condition.op !== '$size', leafTest(condition, env.collation), env);
  }
}

/** Up to this many clauses are tested one by one. */
const SEPARATE_CLAUSES_MAX = 16;

/** A long `$all` is many equalities on one path. Tested together, they take one pass over an array and not one each. */
function conjunctTests(clauses: readonly Condition[], env: Context): Test[] {
  if (clauses.length <= SEPARATE_CLAUSES_MAX) return clauses.map((clause) => compile(clause, env));
  const tests: Test[] = [];
  const valuesByPath = new Map<string, Value[]>();
  for (const clause of clauses) {
    if (clause.op === '$eq' && clause.path.length > 0) {
      const path = clause.path.join('.');
      const values = valuesByPath.get(path) ?? [];
      values.push(clause.value);
      valuesByPath.set(path, values);
    } else tests.push(compile(clause, env));
  }
  for (const [dotted, values] of valuesByPath) {
    const path = splitPath(dotted);
    const [value = null] = values;
    tests.push(
      values.length > 1 ? chargedIn(env, holdsAll(path, values, env)) : compile({ op: '$eq', path, value }, env),
    );
  }
  return tests;
}

function holdsAll(path: Path, values: readonly Value[], { collation }: Environment): Test {
  const wanted = new ValueSet(values, collation);
  const { size } = wanted;
  return (subject, found) => {
    const met = new Set<number>();
    const isLast: Test = (value) => {
      const id = wanted.idOf(value ?? null);
      return id >= 0 && met.add(id).size === size;
    };
    return anyAtPath(path, true, isLast)(subject, found);
  };
}

function elementTest({ condition, onFields }: Extract<Leaf, { op: '$elemMatch' }>, env: Context): Test {
  const test = compile(condition, env);
  const matches = (element: Value): boolean => {
    if (!onFields || element instanceof Doc) return test(element);
    return isArray(element) && test(Doc.of(element.map((item, at) => [String(at), item])));
  };
  return (value, found) => {
    const position = isArray(value) ? value.findIndex(matches) : -1;
    return position >= 0 && foundAt(found, position);
  };
}
