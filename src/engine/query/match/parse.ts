import { Doc } from '../../base/bson/document.js';
import { formatValue } from '../../base/bson/format.js';
import { isNumeric, isZero, toNumber, wholeNumber } from '../../base/bson/numbers.js';
import { isArray, Regex, UNDEFINED, type Value } from '../../base/bson/value.js';
import { CommandError, unsupported } from '../../base/errors.js';
import type { Sliced } from '../../base/structures/sliced.js';
import { parseArea } from '../geo/area.js';
import { isNearOperator, parseNear } from '../geo/near.js';
import { parseTextQuery } from '../text/query.js';
import { allOf, type Condition, type Logical, NEVER, not, operatorsIn, type Path, splitPath } from './condition.js';
import { withoutRegexes } from './long-lists.js';
import { badValue, bitPositions, countOperand, modOperands, typesNamed } from './operands.js';
import { isSearch, nearIsNested, searchNotAllowed } from './search.js';

const DBREF_FIELDS = new Set(['$ref', '$id', '$db']);
const PATHLESS_OPERATORS = /^\$(and|or|nor|expr|jsonSchema|where|text|comment|alwaysTrue|alwaysFalse|sampleRate)$/;

/** @param nested Whether the filter is on an array's elements, where `$expr` has no meaning. */
export function parseFilter(filter: Doc, nested = false): Condition {
  const clauses: Condition[] = [];
  for (const [name, value] of filter.fields) {
    if (name.startsWith('$') && !DBREF_FIELDS.has(name)) clauses.push(parsePathless(name, value, nested));
    else clauses.push(parseField(splitPath(name), value));
  }
  return allOf(clauses);
}

/** What a filter says of one path: operators, a regular expression, or a value to equal. */
export function parseField(path: Path, value: Value): Condition {
  if (value instanceof Doc && holdsOperators(value)) return parseOperators(path, value);
  return value instanceof Regex ? { op: '$regex', path, regex: value } : { op: '$eq', path, value: comparable(value) };
}

/** Whether a document holds operators on a value, unlike a filter on that value's fields. */
export function holdsFieldOperators(doc: Doc): boolean {
  const first = doc.fields[0]?.[0] ?? '';
  return first.startsWith('$') && !DBREF_FIELDS.has(first) && !PATHLESS_OPERATORS.test(first);
}

function holdsOperators(doc: Doc): boolean {
  if (!doc.fields[0]?.[0].startsWith('$')) return false;
  return doc.get('$ref') === undefined || doc.get('$id') === undefined;
}

function comparable(value: Value): Value {
  if (value === UNDEFINED) throw badValue('cannot compare to undefined');
  return value;
}

function parsePathless(operator: string, operand: Value, nested: boolean): Condition {
  switch (operator) {
    case '$and':
    case '$or':
    case '$nor':
      return parseLogical(operator, operand, nested);
    case '$expr':
      if (nested) throw badValue('$expr can only be applied to the top-level document');
      return { op: operator, spec: operand };
    case '$jsonSchema':
      return { op: operator, spec: operand };
    case '$comment':
      return allOf([]);
    case '$alwaysTrue':
    case '$alwaysFalse':
      if (wholeNumber(operand) !== 1) throw new CommandError('FailedToParse', `${operator} must be the integer 1`);
      return operator === '$alwaysTrue' ? allOf([]) : NEVER;
    case '$sampleRate':
      if (!isNumeric(operand) || !(toNumber(operand) >= 0 && toNumber(operand) <= 1)) {
        throw badValue('the argument to $sampleRate must be a number from 0 to 1');
      }
      return parsePathless('$expr', Doc.from({ $lt: [Doc.from({ $rand: Doc.EMPTY }), operand] }), nested);
    case '$text':
      if (nested) throw badValue('$text can only be applied to the top-level document');
      return { op: operator, query: parseTextQuery(operand) };
    case '$where':
      throw unsupported(`the query operator ${operator}`);
    default:
      throw badValue(`unknown top level operator: ${operator}`);
  }
}

const PREPARED_CLAUSES = new WeakMap<readonly Value[], readonly Condition[]>();

/** Parses the clauses of a long `$and`, `$or` or `$nor` ahead, and once for both the plan and the test. */
export function* prepareClauses(operand: readonly Value[]): Sliced {
  const clauses: Condition[] = [];
  try {
    for (const clause of operand) {
      if (!(clause instanceof Doc)) return;
      clauses.push(parseFilter(clause));
      yield;
    }
    PREPARED_CLAUSES.set(operand, clauses);
  } catch (error) {
    // They may be the operands of an expression. If they are not, the parser meets the same error.
    if (!(error instanceof CommandError)) throw error;
  }
}

function parseLogical(op: Logical['op'], operand: Value, nested: boolean): Condition {
  if (!isArray(operand) || operand.length === 0) throw badValue(`${op} must be a nonempty array`);
  const prepared = nested ? undefined : PREPARED_CLAUSES.get(operand);
  const clauses =
    prepared ??
    operand.map((clause) => {
      if (!(clause instanceof Doc)) throw badValue(`${op} entries need to be full objects`);
      return parseFilter(clause, nested);
    });
  if (op === '$nor') return { op, clauses };
  return op === '$and' || clauses.length === 1 ? allOf(clauses) : (asIn(clauses) ?? { op, clauses });
}

/** Alternative values of one path are looked up at once, and give `$` a position. */
function asIn(alternatives: readonly Condition[]): Condition | undefined {
  const [first] = alternatives;
  if (first?.op !== '$eq') return undefined;
  const values = [];
  for (const clause of alternatives) {
    if (clause.op !== '$eq' || clause.path.join('.') !== first.path.join('.')) return undefined;
    values.push(clause.value);
  }
  return { op: '$in', path: first.path, values, regexes: [] };
}

function parseOperators(path: Path, operators: Doc): Condition {
  // The operators beside a `$near` are its own parameters.
  if (isNearOperator(operators.fields[0]?.[0])) return { op: '$near', field: path, near: parseNear(operators) };
  return allOf(operators.fields.map(([operator, operand]) => parseOperator(path, operator, operand, operators)));
}

/** For the operand of `$not` or `$elemMatch`. */
function withoutNear(condition: Condition): Condition {
  if (operatorsIn(condition).some(({ op }) => op === '$near')) throw nearIsNested();
  return condition;
}

function parseOperator(path: Path, op: string, operand: Value, siblings: Doc): Condition {
  switch (op) {
    case '$eq':
      return { op, path, value: comparable(operand) };
    case '$lt':
    case '$lte':
    case '$gt':
    case '$gte':
    case '$ne':
      if (operand instanceof Regex) throw badValue(`Can't have a regular expression as the argument to ${op}`);
      return op === '$ne'
        ? not({ op: '$eq', path, value: comparable(operand) })
        : { op, path, value: comparable(operand) };
    case '$in':
      return parseIn(path, op, operand);
    case '$nin':
      return not(parseIn(path, op, operand));
    case '$exists':
      return isTrue(operand) ? { op, path } : not({ op, path });
    case '$type': {
      const types = new Set((isArray(operand) ? operand : [operand]).flatMap(typesNamed));
      if (types.size === 0) throw new CommandError('FailedToParse', '$type must match at least one type');
      return { op, path, types };
    }
    case '$regex':
      return { op, path, regex: regexOperand(operand, siblings) };
    case '$options':
      if (siblings.get('$regex') === undefined) throw badValue('$options needs a $regex');
      return allOf([]);
    case '$not':
      if (operand instanceof Regex) return not(parseField(path, operand));
      if (!(operand instanceof Doc)) throw badValue('$not needs a regex or a document');
      if (operand.isEmpty) throw badValue('$not cannot be empty');
      return not(withoutNear(parseOperators(path, operand)));
    case '$elemMatch':
      return parseElemMatch(path, operand);
    case '$all':
      return parseAll(path, operand);
    case '$size':
      return { op, path, size: countOperand(op, operand) };
    case '$mod':
      return { op, path, ...modOperands(operand) };
    case '$bitsAllSet':
    case '$bitsAllClear':
    case '$bitsAnySet':
    case '$bitsAnyClear':
      return { op, path, positions: bitPositions(op, operand) };
    case '$within':
      return parseOperator(path, '$geoWithin', operand, siblings);
    case '$geoWithin':
    case '$geoIntersects':
      if (siblings.fields.length > 1) throw badValue(`${op} can have no other operator beside it`);
      return { op, path, area: parseArea(op, operand), value: operand };
    default:
      if (isNearOperator(op)) throw badValue(`near must be first in: ${formatValue(siblings)}`);
      throw badValue(`unknown operator: ${op}`);
  }
}

/** How MongoDB reads a value of any type as a flag. */
export const isTrue = (value: Value): boolean =>
  isNumeric(value) ? !isZero(value) : value !== false && value !== null && value !== UNDEFINED;

function parseIn(path: Path, operator: string, operand: Value): Condition {
  if (!isArray(operand)) throw badValue(`${operator} needs an array`);
  const regexes: Regex[] = [];
  for (const value of operand) {
    if (value instanceof Doc && holdsOperators(value)) throw badValue(`cannot nest $ under ${operator}`);
    if (comparable(value) instanceof Regex) regexes.push(value as Regex);
  }
  // A long list is known by its identity, as `long-lists.ts` tells.
  const values = regexes.length > 0 ? withoutRegexes(operand) : operand;
  const isEquality = values.length === 1 && regexes.length === 0;
  return isEquality ? { op: '$eq', path, value: values[0] as Value } : { op: '$in', path, values, regexes };
}

function regexOperand(pattern: Value, siblings: Doc): Regex {
  const options = siblings.get('$options');
  if (options !== undefined && typeof options !== 'string') throw badValue('$options has to be a string');
  if (typeof pattern === 'string') return new Regex(pattern, options ?? '');
  if (!(pattern instanceof Regex)) throw badValue(`$regex has to be a string, not ${formatValue(pattern)}`);
  if (options && pattern.flags) {
    const code = siblings.fields[0]?.[0] === '$options' ? 51074 : 51075;
    throw new CommandError(code, 'options set in both $regex and $options');
  }
  return new Regex(pattern.pattern, options || pattern.flags);
}

function parseElemMatch(path: Path, operand: Value): Condition {
  if (!(operand instanceof Doc)) throw badValue('$elemMatch needs an Object');
  const onFields = !holdsFieldOperators(operand);
  const condition = withoutNear(onFields ? parseFilter(operand, true) : parseOperators([], operand));
  return { op: '$elemMatch', path, onFields, condition };
}

function parseAll(path: Path, operand: Value): Condition {
  if (!isArray(operand)) throw badValue('$all needs an array');
  if (operand.length === 0) return NEVER;
  const elemMatchOf = (item: Value | undefined) =>
    item instanceof Doc && item.fields[0]?.[0] === '$elemMatch' ? item.fields[0][1] : undefined;
  const ofElemMatches = elemMatchOf(operand[0]) !== undefined;
  return allOf(
    operand.map((item): Condition => {
      if (ofElemMatches) {
        const elemMatch = elemMatchOf(item);
        if (elemMatch === undefined) throw badValue('$all/$elemMatch has to be consistent');
        return parseElemMatch(path, elemMatch);
      }
      if (item instanceof Doc && holdsFieldOperators(item)) throw badValue('no $ expressions in $all');
      return item instanceof Regex ? parseField(path, item) : { op: '$eq', path, value: comparable(item) };
    }),
  );
}

/** Refuses `$expr`, `$jsonSchema` and searches, in the places where MongoDB does. */
export function withoutExpr(condition: Condition, place: string): Condition {
  const pathless = operatorsIn(condition).find((operator) => !('path' in operator));
  if (pathless && isSearch(pathless)) throw searchNotAllowed(pathless);
  if (pathless) throw new CommandError('QueryFeatureNotAllowed', `${pathless.op} is not allowed in ${place}`);
  return condition;
}
