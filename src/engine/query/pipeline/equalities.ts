import { Doc } from '../../base/bson/document.js';
import { isArray, Opaque, Regex, type Value } from '../../base/bson/value.js';
import type { Environment } from '../environment.js';
import { compileExpression } from '../expression/compile.js';

/** The parts that must all hold, of a filter or an expression. */
function conjuncts(spec: Value | undefined): readonly Value[] {
  if (spec === undefined) return [];
  const parts = spec instanceof Doc ? spec.get('$and') : undefined;
  return isArray(parts) ? [spec, ...parts.flatMap(conjuncts)] : [spec];
}

const operandOf = (spec: Value, operator: string) => (spec instanceof Doc ? spec.get(operator) : undefined);

const isFieldPath = (spec: Value): spec is string => typeof spec === 'string' && /^\$[^$]/.test(spec);
const isUserVariable = (spec: Value): boolean => typeof spec === 'string' && /^\$\$[a-z]/.test(spec);

/** A value that a filter's `$eq` finds wherever an expression's does. */
const isPlain = (value: Value | undefined): value is Value =>
  value !== undefined && !isArray(value) && !(value instanceof Regex) && !(value instanceof Opaque);

/**
 * A `$lookup` commonly joins by `{ $expr: { $eq: ['$field', '$$variable'] } }`, which no index can answer.
 * This gives, for the variables' present values, plain filters that those comparisons imply, and an index can.
 */
export function compileImpliedEqualities(filter: Doc, env: Environment): () => Doc[] {
  const equalities = conjuncts(filter)
    .flatMap((clause) => conjuncts(operandOf(clause, '$expr')))
    .map((expression) => operandOf(expression, '$eq'))
    .filter(isArray)
    .flatMap((operands) => {
      const [field, variable] = [operands.find(isFieldPath), operands.find(isUserVariable)];
      return field && variable ? [{ path: field.slice(1), read: compileExpression(variable, env) }] : [];
    });
  return () =>
    equalities.flatMap(({ path, read }) => {
      const $eq = read(Doc.EMPTY);
      return isPlain($eq) ? [Doc.of([[path, Doc.from({ $eq })]])] : [];
    });
}
