import { Doc } from '../../base/bson/document.js';
import { isArray, type Value } from '../../base/bson/value.js';
import type { Environment } from '../environment.js';
import { allOf, type Comparison, type Condition } from '../match/condition.js';

type Variables = Environment['variables'];

/** An expression's comparison of a field with a value that is known before any document is read. */
export interface FieldComparison {
  readonly op: Comparison;
  readonly value: Value;
}

/** In one filter. Each becomes a clause, which every index is tried against. */
const LIFTED_VALUES_MAX = 20_000;

/** What an operator means with its operands swapped. */
const MIRRORED = new Map<string, Comparison>([
  ['$eq', '$eq'],
  ['$gt', '$lt'],
  ['$gte', '$lte'],
  ['$lt', '$gt'],
  ['$lte', '$gte'],
]);

function constantOf(spec: Value | undefined, variables: Variables): Value | undefined {
  if (typeof spec === 'string' && spec.startsWith('$')) {
    return spec.startsWith('$$') ? variables.get(spec.slice(2)) : undefined;
  }
  if (spec instanceof Doc) return spec.get('$literal');
  return isArray(spec) ? undefined : spec;
}

const callIn = (spec: Value): [op: string, operands: readonly Value[] | undefined] => {
  const [op = '', operands] = spec instanceof Doc ? (spec.fields[0] ?? []) : [];
  return [op, isArray(operands) ? operands : undefined];
};

/** The comparison that an expression is, if it is one of that field. */
export function comparisonIn(spec: Value, field: string, variables: Variables): FieldComparison | undefined {
  const [op, operands = []] = callIn(spec);
  const mirrored = MIRRORED.get(op);
  const place = operands.indexOf(`$${field}`);
  const value = mirrored && place >= 0 ? constantOf(operands[1 - place], variables) : undefined;
  return mirrored && value !== undefined ? { op: place === 0 ? (op as Comparison) : mirrored, value } : undefined;
}

/** Lifts the `$and`, `$or` and `$in` within each `$expr` into the condition, where the planner knows what they mean. */
export function withLogicLifted(condition: Condition, variables: Variables, lifted = { count: 0 }): Condition {
  if (condition.op === '$expr') return liftLogic(condition.spec, variables, lifted);
  if (condition.op !== '$and' && condition.op !== '$or') return condition;
  const clauses = condition.clauses.map((clause) => withLogicLifted(clause, variables, lifted));
  return condition.op === '$and' ? allOf(clauses) : { op: '$or', clauses };
}

function liftLogic(spec: Value, variables: Variables, lifted: { count: number }): Condition {
  const [op, operands] = callIn(spec);
  if (operands && (op === '$and' || op === '$or')) {
    const clauses = operands.map((operand) => liftLogic(operand, variables, lifted));
    return op === '$and' ? allOf(clauses) : { op, clauses };
  }
  const [needle = null, list] = (op === '$in' && operands) || [];
  const known = constantOf(list, variables);
  const given = isArray(known) ? known : list;
  if (!isArray(given) || lifted.count + given.length > LIFTED_VALUES_MAX) return { op: '$expr', spec };
  lifted.count += given.length;
  const choices = isArray(known) ? known.map(($literal) => Doc.from({ $literal })) : given;
  return { op: '$or', clauses: choices.map((choice) => ({ op: '$expr', spec: Doc.from({ $eq: [needle, choice] }) })) };
}
