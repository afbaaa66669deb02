import { Doc } from '../../base/bson/document.js';
import { isArray, type Value } from '../../base/bson/value.js';
import type { Environment } from '../environment.js';
import type { Comparison } from '../match/condition.js';

/** An expression's comparison of a field with a value that is known before any document is read. */
export interface FieldComparison {
  readonly op: Comparison;
  readonly value: Value;
}

/** What an operator means with its operands swapped. */
const MIRRORED = new Map<string, Comparison>([
  ['$eq', '$eq'],
  ['$gt', '$lt'],
  ['$gte', '$lte'],
  ['$lt', '$gt'],
  ['$lte', '$gte'],
]);

function constantOf(spec: Value | undefined, variables: Environment['variables']): Value | undefined {
  if (typeof spec === 'string' && spec.startsWith('$')) {
    return spec.startsWith('$$') ? variables.get(spec.slice(2)) : undefined;
  }
  if (spec instanceof Doc) return spec.get('$literal');
  return isArray(spec) ? undefined : spec;
}

/** Those of the field that must all hold for an `$expr` to. */
export function comparisonsIn(spec: Value, field: string, variables: Environment['variables']): FieldComparison[] {
  const [op = '', operands] = spec instanceof Doc ? (spec.fields[0] ?? []) : [];
  if (!isArray(operands)) return [];
  if (op === '$and') return operands.flatMap((operand) => comparisonsIn(operand, field, variables));
  const mirrored = MIRRORED.get(op);
  const place = operands.indexOf(`$${field}`);
  const value = mirrored && place >= 0 ? constantOf(operands[1 - place], variables) : undefined;
  return mirrored && value !== undefined ? [{ op: place === 0 ? (op as Comparison) : mirrored, value }] : [];
}
