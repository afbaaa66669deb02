import { Doc } from '../../base/bson/document.js';
import { isArray, type Value } from '../../base/bson/value.js';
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

export function compileCondition(condition: Condition, env: Environment): Test {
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
      const tests = condition.clauses.map((clause) => compileCondition(clause, env));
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
      return (subject) => isTruthy(evaluate(subject as Doc));
    }
    case '$elemMatch':
      return anyAtPath(condition.path, false, elementTest(condition, env));
    default:
      return anyAtPath(condition.path, condition.op !== '$size', leafTest(condition, env.collation));
  }
}

/** Up to this many clauses are tested one by one. */
const SEPARATE_CLAUSES_MAX = 16;

/** A long `$all` is many equalities on one path. Tested together, they take one pass over an array and not one each. */
function conjunctTests(clauses: readonly Condition[], env: Environment): Test[] {
  if (clauses.length <= SEPARATE_CLAUSES_MAX) return clauses.map((clause) => compileCondition(clause, env));
  const tests: Test[] = [];
  const valuesByPath = new Map<string, Value[]>();
  for (const clause of clauses) {
    if (clause.op === '$eq' && clause.path.length > 0) {
      const path = clause.path.join('.');
      const values = valuesByPath.get(path) ?? [];
      values.push(clause.value);
      valuesByPath.set(path, values);
    } else tests.push(compileCondition(clause, env));
  }
  return [...tests, ...[...valuesByPath].map(([path, values]) => holdsAll(splitPath(path), values, env))];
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

function elementTest({ condition, onFields }: Extract<Leaf, { op: '$elemMatch' }>, env: Environment): Test {
  const test = compileCondition(condition, env);
  const matches = (element: Value): boolean => {
    if (!onFields || element instanceof Doc) return test(element);
    return isArray(element) && test(Doc.of(element.map((item, at) => [String(at), item])));
  };
  return (value, found) => {
    const position = isArray(value) ? value.findIndex(matches) : -1;
    return position >= 0 && foundAt(found, position);
  };
}
