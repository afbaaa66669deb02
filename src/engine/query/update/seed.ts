import { Doc } from '../../base/bson/document.js';
import { CommandError } from '../../base/errors.js';
import { runToEnd } from '../../base/structures/sliced.js';
import { conjunctsOf, operatorsIn } from '../match/condition.js';
import { parseFilter } from '../match/parse.js';
import { Application } from './apply.js';
import { setTo } from './field-operators.js';
import { Branch, parseUpdatePath } from './tree.js';

/** The document that an upsert starts from: the equalities of its filter, or for a replacement only that on `_id`. */
export function seedOf(filter: Doc, onlyId: boolean): Doc {
  const condition = parseFilter(filter);
  if (operatorsIn(condition).some(({ op }) => op === '$expr')) {
    throw new CommandError('QueryFeatureNotAllowed', '$expr is not allowed in the filter of an upsert');
  }
  const root = new Branch();
  for (const clause of conjunctsOf(condition)) {
    if (clause.op !== '$eq' || (onlyId && clause.path[0] !== '_id')) continue;
    const path = clause.path.join('.');
    if (onlyId && path !== '_id') throw new CommandError(111, `_id must be given whole, not by its part '${path}'`);
    if (!root.add(parseUpdatePath(path), setTo(clause.value))) {
      throw new CommandError(
        'NotSingleValueField',
        `cannot infer query fields to set, path '${path}' is matched twice`,
      );
    }
  }
  return runToEnd(new Application(Doc.EMPTY, true, filter.byteLength).run(root));
}
