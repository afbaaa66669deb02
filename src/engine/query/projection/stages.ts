import { Doc } from '../../base/bson/document.js';
import { isArray, type Value } from '../../base/bson/value.js';
import { CommandError } from '../../base/errors.js';
import type { Environment } from '../environment.js';
import { compileExpression } from '../expression/compile.js';
import { parseFieldPath } from '../expression/field-path.js';
import { expectDoc, expectString, mistyped } from '../expression/operands.js';
import { ProjectionBuilder } from './builder.js';
import { compileReshape, type Reshape } from './reshape.js';
import { addRule, leavesOf, type Rules } from './tree.js';

function parseProjectedPath(name: string): string[] {
  if (name.endsWith('.$')) throw new CommandError(31324, 'Cannot use positional projection in aggregation projection');
  return parseFieldPath(name);
}

export function compileProject(argument: Value, env: Environment): Reshape {
  const spec = expectDoc(argument, 15969, 'the specification of $project');
  if (spec.isEmpty) throw new CommandError(51272, '$project specification must have at least one field');
  const builder = new ProjectionBuilder(env);
  for (const [path, leaf] of leavesOf(spec, parseProjectedPath)) builder.add(path, leaf);
  return builder.build(builder.hasMetadata);
}

export function compileUnset(argument: Value, env: Environment): Reshape {
  if (typeof argument !== 'string' && !isArray(argument)) {
    throw mistyped(31002, 'the specification of $unset', 'a string or an array', argument);
  }
  const paths = isArray(argument) ? argument : [argument];
  if (paths.length === 0) throw new CommandError(31119, '$unset specification must have at least one field');
  return compileProject(Doc.of(paths.map((path) => [expectString(path, 31120, 'each field of $unset'), 0])), env);
}

const COLLISIONS = { onPath: 40176, onPrefix: 40176 };

function parseAddedPath(name: string, depth: number): string[] {
  if (depth > 0 && name.includes('.')) {
    throw new CommandError(40183, `cannot use dotted field name '${name}' in a sub object`);
  }
  return parseFieldPath(name);
}

export function compileAddFields(argument: Value, env: Environment): Reshape {
  const rules: Rules = new Map();
  for (const [path, spec] of leavesOf(expectDoc(argument, 40272, 'the specification of $addFields'), parseAddedPath)) {
    if (spec instanceof Doc && spec.fields.length > 1) {
      throw new CommandError(40181, `the expression for '${path.join('.')}' must have exactly one field`);
    }
    addRule(rules, path, { kind: 'compute', evaluate: compileExpression(spec, env) }, COLLISIONS);
  }
  return compileReshape(rules, true);
}
