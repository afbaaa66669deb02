import { Doc, type Field, type Fields } from '../../base/bson/document.js';
import { isArray, Regex, typeName, type Value } from '../../base/bson/value.js';
import { chargeReading } from '../effort.js';
import type { Environment } from '../environment.js';
import { compileFilter } from './compile.js';
import { splitPath } from './condition.js';
import { holdsFieldOperators } from './parse.js';
import { describeSchemaMismatch } from './schema-mismatch.js';
import { anyAtPath } from './traverse.js';

// The `details` of a failed validation. Programs read them, so names and reasons are MongoDB's.

/** An operator's reason when it fails, and when it matches under a negation. */
const REASONS = new Map<string, readonly [failed: string, matched: string]>([
  ['$all', ['array did not contain all specified values', 'array did contain all specified values']],
  ['$elemMatch', ['array did not satisfy the child predicate', 'array did satisfy the child predicate']],
  ['$exists', ['path does not exist', 'path does exist']],
  ['$in', ['no matching value found in array', 'matching value found in array']],
  ['$mod', ['$mod did not evaluate to expected remainder', '$mod did evaluate to expected remainder']],
  ['$regex', ['regular expression did not match', 'regular expression did match']],
  ['$size', ['array length was not equal to given size', 'array length was equal to given size']],
  ['$type', ['type did not match', 'type did match']],
]);
const COMPARISON_REASONS = ['comparison failed', 'comparison succeeded'] as const;
const BIT_REASONS = ['bitwise operator failed to match', 'bitwise operator matched successfully'] as const;

const EXPECTED_TYPES = new Map([
  ['$elemMatch', ['array']],
  ['$mod', ['decimal', 'double', 'int', 'long']],
  ['$regex', ['regex', 'string', 'symbol']],
  ['$size', ['array']],
]);

/** One operator a clause. A `$regex` keeps its `$options`. */
const clausesOf = (filter: Doc): Field[] =>
  filter.fields.flatMap(([path, operand]): Field[] => {
    if (path === '$comment') return [];
    if (path.startsWith('$') || !(operand instanceof Doc && holdsFieldOperators(operand))) return [[path, operand]];
    return operand.fields
      .filter(([operator]) => operator !== '$options')
      .map((field) => [
        path,
        Doc.of([field]).with('$options', field[0] === '$regex' ? operand.get('$options') : undefined),
      ]);
  });

/** `name` for one value, and its plural for several. */
const oneOrMany = (name: string, values: readonly Value[]): Fields =>
  values.length === 1 ? { [name]: values[0] } : { [`${name}s`]: values };

/** Why a document does not match a filter or, if `isNegated`, why it does. */
export function describeMismatch(filter: Doc, doc: Doc, env: Environment, isNegated = false): Doc {
  const clauses = clausesOf(filter);
  const [only] = clauses;
  if (only && clauses.length === 1) return describeClause(only, doc, env, isNegated);
  const parts = clauses.map((clause) => Doc.of([clause]));
  return describeLogical('$and', parts, doc, env, isNegated);
}

function describeLogical(
  operatorName: string,
  parts: readonly Doc[],
  doc: Doc,
  env: Environment,
  isNegated: boolean,
): Doc {
  const blamesMatches = isNegated !== (operatorName === '$nor');
  const blamed = parts.flatMap((part, index) => {
    chargeReading(doc);
    if (compileFilter(part, env)(doc) !== blamesMatches) return [];
    return [Doc.from({ index, details: describeMismatch(part, doc, env, blamesMatches) })];
  });
  return Doc.from({ operatorName, [blamesMatches ? 'clausesSatisfied' : 'clausesNotSatisfied']: blamed });
}

function describeClause(clause: Field, doc: Doc, env: Environment, isNegated: boolean): Doc {
  const [name, operand] = clause;
  if (/^\$(and|or|nor)$/.test(name)) return describeLogical(name, operand as Doc[], doc, env, isNegated);
  if (name === '$jsonSchema' && !isNegated) return describeSchemaMismatch(operand as Doc, doc);
  if (name.startsWith('$')) {
    const reason = `${name === '$jsonSchema' ? 'schema' : 'expression'} did ${isNegated ? '' : 'not '}match`;
    const expressionResult = name === '$expr' ? isNegated : undefined;
    return Doc.from({ operatorName: name, specifiedAs: Doc.of([clause]), reason, expressionResult });
  }
  const implicit: Field = [operand instanceof Regex ? '$regex' : '$eq', operand];
  const [operatorName, argument] =
    operand instanceof Doc && holdsFieldOperators(operand) ? (operand.fields[0] as Field) : implicit;
  if (operatorName === '$not') {
    return Doc.from({ operatorName, details: describeMismatch(Doc.of([[name, argument]]), doc, env, !isNegated) });
  }
  return Doc.from({ operatorName, specifiedAs: Doc.of([clause]), ...judgeValues(operatorName, name, doc, isNegated) });
}

function judgeValues(operator: string, path: string, doc: Doc, isNegated: boolean): Fields {
  const takesArrays = /^\$(all|elemMatch|size)$/.test(operator);
  const values: Value[] = [];
  anyAtPath(splitPath(path), false, (value) => {
    for (const each of isArray(value) && !takesArrays ? value : [value]) if (each !== undefined) values.push(each);
    return false;
  })(doc);
  const reasons =
    REASONS.get(operator === '$nin' ? '$in' : operator) ??
    (operator.startsWith('$bits') ? BIT_REASONS : COMPARISON_REASONS);
  if (operator === '$exists') return { reason: reasons[Number(values.length > 0)] };
  if (values.length === 0) return { reason: 'field was missing' };

  const types = [...new Set(values.map(typeName))].sort();
  const [considered, consideredTypes] = [oneOrMany('consideredValue', values), oneOrMany('consideredType', types)];
  const expected = EXPECTED_TYPES.get(operator);
  if (expected && !types.some((type) => expected.includes(type))) {
    return { reason: 'type did not match', ...consideredTypes, ...oneOrMany('expectedType', expected), ...considered };
  }
  const reason = reasons[Number(isNegated !== (operator === '$ne' || operator === '$nin'))];
  return { reason, ...considered, ...(operator === '$type' ? consideredTypes : {}) };
}
