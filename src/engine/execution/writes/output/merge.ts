import { isSameCollation } from '../../../base/bson/collation.js';
import { Doc, type Field } from '../../../base/bson/document.js';
import { isArray } from '../../../base/bson/value.js';
import { CommandError } from '../../../base/errors.js';
import type { Environment } from '../../../query/environment.js';
import { evaluateTogether } from '../../../query/expression/budget.js';
import { isNullish } from '../../../query/expression/coerce.js';
import { compileExpression } from '../../../query/expression/compile.js';
import { getNested } from '../../../query/expression/field-path.js';
import { checkVariableName } from '../../../query/expression/scope.js';
import { compileTransform } from '../../../query/pipeline/transform.js';
import type { Collection } from '../../../storage/state/collection.js';
import { storable } from '../../schema/storable.js';
import type { Statement } from '../request.js';
import type { Merge } from './spec.js';

const SIMPLE_COLLATION = Doc.from({ locale: 'simple' });

/** The collation of the unique index that finds a document's match. Without such an index, it could match several. */
function matchingCollation({ on }: Merge, target: Collection | undefined, { collation }: Environment) {
  // Which `_id`s are equal is up to the target, whatever the pipeline's collation is.
  if (on.length === 1 && on[0] === '_id') return target?.collation;
  const isIndexed = target?.indexes.some(({ definition: index, builder }) => {
    const hasFields = index.fields.length === on.length && index.fields.every(({ name }) => on.includes(name));
    return hasFields && index.unique && !index.partial && !builder && isSameCollation(index.collation, collation);
  });
  if (!isIndexed) throw new CommandError(51183, `$merge needs a unique index on exactly the fields ${on.join(', ')}`);
  return collation;
}

/** The statement that merges one document into the target. */
export function compileMerge(merge: Merge, target: Collection | undefined, env: Environment): (doc: Doc) => Statement {
  const { on, whenMatched, whenNotMatched } = merge;
  const collation = matchingCollation(merge, target, env);
  const bindings = merge.variables.fields.map(
    ([name, spec]) => [checkVariableName(name), compileExpression(spec, env)] as const,
  );
  if (isArray(whenMatched)) {
    compileTransform(whenMatched, { ...env, variables: new Map([...env.variables, ...merge.variables.fields]) });
  }
  const paths = on.map((name) => ({ name, path: name.split('.') }));
  const shared = {
    kind: 'update',
    multi: false,
    upsert: whenNotMatched === 'insert',
    arrayFilters: undefined,
    collation: collation?.spec ?? SIMPLE_COLLATION,
  } as const;

  const filterOf = (doc: Doc) =>
    Doc.of(
      paths.map(({ name, path }): Field => {
        const $eq = getNested(doc, path);
        if ($eq === undefined || isNullish($eq) || isArray($eq)) {
          throw new CommandError(
            isArray($eq) ? 51185 : 51132,
            `$merge: the 'on' field ${name} cannot be missing, null or an array`,
          );
        }
        return [name, Doc.from({ $eq })];
      }),
    );

  return (given) => {
    const document = on.includes('_id') && given.get('_id') === undefined ? storable(given) : given;
    const filter = filterOf(document);
    switch (whenMatched) {
      case 'fail':
        return { kind: 'insert', document };
      case 'replace':
        return { ...shared, filter, update: document };
      case 'merge':
        return { ...shared, filter, update: Doc.from({ $set: document }) };
      case 'keepExisting':
        return { ...shared, filter, update: Doc.from({ $setOnInsert: document }) };
      default: {
        const constants = evaluateTogether(() =>
          Doc.of(bindings.map(([name, evaluate]) => [name, evaluate(document) ?? null])),
        );
        return { ...shared, filter, update: whenMatched, constants, insertion: document };
      }
    }
  };
}
