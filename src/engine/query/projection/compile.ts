import { Doc } from '../../bson/document.js';
import { isNumeric } from '../../bson/numbers.js';
import { isArray, type Value } from '../../bson/value.js';
import { CommandError } from '../../errors.js';
import type { Environment } from '../environment.js';
import { compileExpression, isTruthy } from '../expression/compile.js';
import { parseFieldPath } from '../expression/field-path.js';
import { elemMatchRule, positionalTrim, sliceRule } from './find-operators.js';
import { Branch, type Rule, Shape } from './shape.js';

export type Projection = (document: Doc) => Doc;

const isOperator = (value: Doc) => /^\$(?!(ref|id|db)$)/.test(value.fields[0]?.[0] ?? '');

/** The dotted paths of a spec, whether it writes them with dots or by nesting. */
function leavesOf(spec: Doc, prefix = ''): [path: string, value: Value][] {
  return spec.fields.flatMap(([name, value]): [string, Value][] => {
    const isNested = value instanceof Doc && !value.isEmpty && !isOperator(value);
    return isNested ? leavesOf(value, `${prefix}${name}.`) : [[prefix + name, value]];
  });
}

export function compileAddFields(spec: Doc, env: Environment): Projection {
  const top = new Branch();
  for (const [path, value] of leavesOf(spec)) {
    top.add(parseFieldPath(path), { kind: 'compute', evaluate: compileExpression(value, env) }, 40176);
  }
  return spec.isEmpty ? (document) => document : new Shape(top, true).apply;
}

export function compileUnset(argument: Value): Projection {
  const paths = isArray(argument) ? argument : [argument];
  if (paths.length === 0) throw new CommandError(31119, '$unset must be given at least one field');
  const top = new Branch();
  for (const path of paths) {
    if (typeof path !== 'string')
      throw new CommandError(isArray(argument) ? 31120 : 31002, '$unset takes a string or an array of strings');
    top.add(parseFieldPath(path), { kind: 'omit' }, 31250);
  }
  return new Shape(top, true).apply;
}

export function compileProject(spec: Doc, env: Environment): Projection {
  if (spec.isEmpty) throw new CommandError(51272, 'A projection must have at least one field');
  return build(leavesOf(spec), env, () => undefined);
}

export function compileFindProjection(spec: Doc, filter: Doc, env: Environment): Projection {
  const leaves = leavesOf(spec);
  const [positional, second] = leaves.filter(([path]) => path.endsWith('.$'));
  if (second) throw new CommandError(31276, 'Cannot specify more than one positional projection per query');
  if (positional) {
    if (!isFlag(positional[1]) || !isTruthy(positional[1]))
      throw new CommandError(31395, 'A positional projection must include its field');
    positional[0] = positional[0].slice(0, -2);
  }
  const project = build(leaves, env, (path, value) => {
    const [name, argument] = (value instanceof Doc && value.fields[0]) || [];
    if (name === '$elemMatch') return elemMatchRule(path, argument as Value, env);
    return name === '$slice' ? sliceRule(argument as Value) : undefined;
  });
  if (!positional) return project;
  const trim = positionalTrim(parseFieldPath(positional[0]), filter, env);
  return (document) => project(trim(document));
}

const isFlag = (value: Value) => typeof value === 'boolean' || isNumeric(value);

function build(
  leaves: readonly [string, Value][],
  env: Environment,
  special: (path: string[], value: Value) => Rule | undefined,
): Projection {
  const top = new Branch();
  let includes: boolean | undefined;
  let hasElemMatch = false;
  for (const [dotted, value] of leaves) {
    if (value instanceof Doc && value.isEmpty)
      throw new CommandError(51270, `An empty sub-projection is not valid, at ${dotted}`);
    const path = parseFieldPath(dotted);
    const found = special(path, value);
    const rule =
      found ??
      (isFlag(value)
        ? { kind: isTruthy(value) ? 'keep' : 'omit' }
        : { kind: 'compute', evaluate: compileExpression(value, env) });
    top.add(path, rule, 31250);
    hasElemMatch ||= found?.kind === 'compute';
    // These go with either kind of projection.
    if (found || (dotted === '_id' && rule.kind !== 'compute')) continue;
    includes ??= rule.kind !== 'omit';
    if (includes && rule.kind === 'omit')
      throw new CommandError(31254, `Cannot do exclusion on field ${dotted} in inclusion projection`);
    if (!includes && rule.kind !== 'omit') {
      throw new CommandError(
        rule.kind === 'keep' ? 31253 : 31252,
        `Cannot include or compute field ${dotted} in exclusion projection`,
      );
    }
  }
  includes ??= hasElemMatch || top.rules.get('_id')?.kind === 'keep';
  if (!top.rules.has('_id')) top.rules.set('_id', { kind: 'keep' });
  return new Shape(top, !includes).apply;
}
