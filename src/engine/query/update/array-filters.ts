import { Doc } from '../../base/bson/document.js';
import { typeName, type Value } from '../../base/bson/value.js';
import { CommandError } from '../../base/errors.js';
import type { Environment } from '../environment.js';
import { compileCondition } from '../match/compile.js';
import { operatorsIn } from '../match/condition.js';
import { badValue } from '../match/operands.js';
import { parseFilter, withoutExpr } from '../match/parse.js';

/** The test of an element for each `$[identifier]`, by that spelling. */
export type ArrayFilters = ReadonlyMap<string, (element: Value) => boolean>;

export function compileArrayFilters(filters: readonly Value[], env: Environment): ArrayFilters {
  const tests = new Map<string, (element: Value) => boolean>();
  for (const filter of filters) {
    if (!(filter instanceof Doc)) {
      throw new CommandError('TypeMismatch', `An array filter must be an object, not ${typeName(filter)}`);
    }
    const condition = withoutExpr(parseFilter(filter), 'an array filter');
    const names = new Set(operatorsIn(condition).flatMap((leaf) => ('path' in leaf ? leaf.path.slice(0, 1) : [])));
    const [name] = names;
    if (name === undefined || names.size > 1) {
      throw new CommandError('FailedToParse', `An array filter needs a single top-level field name, not ${names.size}`);
    }
    if (!/^[a-z][a-zA-Z\d]*$/.test(name)) {
      throw badValue(`An array filter's name must be alphanumeric and begin with a lowercase letter, not '${name}'`);
    }
    if (tests.has(`$[${name}]`)) {
      throw new CommandError(
        'FailedToParse',
        `Found multiple array filters with the same top-level field name ${name}`,
      );
    }
    const test = compileCondition(condition, env);
    tests.set(`$[${name}]`, (element) => test(Doc.of([[name, element]])));
  }
  return tests;
}
