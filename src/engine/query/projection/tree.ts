import { Doc } from '../../base/bson/document.js';
import { isNumeric, isZero } from '../../base/bson/numbers.js';
import type { Value } from '../../base/bson/value.js';
import { CommandError } from '../../base/errors.js';
import { COMMAND_DEPTH_MAX } from '../../base/limits.js';
import { parseFieldPath } from '../expression/field-path.js';
import type { Evaluate } from '../expression/scope.js';

/** What a projection does with one field. */
export type Rule =
  | { readonly kind: 'keep' | 'drop' }
  | { readonly kind: 'compute'; readonly evaluate: Evaluate }
  | { readonly kind: 'descend'; readonly rules: Rules };

/** By field name, in the order in which new fields are appended. */
export type Rules = Map<string, Rule>;

export const KEEP: Rule = { kind: 'keep' };
export const DROP: Rule = { kind: 'drop' };

export interface CollisionCodes {
  /** The path is, or leads to, one that has a rule. */
  readonly onPath: number;
  /** A part of the path has a rule. */
  readonly onPrefix: number;
}

export function addRule(root: Rules, path: readonly string[], rule: Rule, codes: CollisionCodes): void {
  if (path.length > COMMAND_DEPTH_MAX) throw new CommandError('Overflow', 'FieldPath is too long');
  const collision = (code: number) => new CommandError(code, `Path collision at ${path.join('.')}`);
  let rules = root;
  for (const name of path.slice(0, -1)) {
    const parent: Rule = rules.get(name) ?? { kind: 'descend', rules: new Map() };
    if (parent.kind !== 'descend') throw collision(codes.onPrefix);
    rules.set(name, parent);
    rules = parent.rules;
  }
  const name = path.at(-1) as string;
  if (rules.has(name)) throw collision(codes.onPath);
  rules.set(name, rule);
}

/** A document of further fields, as opposed to an operator or a plain value. */
export const isNested = (spec: Value): spec is Doc =>
  spec instanceof Doc && !spec.isEmpty && !spec.fields.some(([name]) => /^\$(?!(ref|id|db)$)/.test(name));

/** `{ a: { b: 1 } }` and `{ 'a.b': 1 }` both give the path `a`, `b`. */
export function* leavesOf(
  spec: Doc,
  parse: (name: string, depth: number) => string[] = parseFieldPath,
  prefix: readonly string[] = [],
): Generator<[path: string[], spec: Value]> {
  for (const [name, value] of spec.fields) {
    const path = [...prefix, ...parse(name, prefix.length)];
    if (isNested(value)) yield* leavesOf(value, parse, path);
    else yield [path, value];
  }
}

/** Whether a field is included, if its specification is a bare yes or no. */
export function flagOf(spec: Value): boolean | undefined {
  if (typeof spec === 'boolean') return spec;
  return isNumeric(spec) ? !isZero(spec) : undefined;
}
