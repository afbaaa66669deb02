import { isSameCollation } from '../../base/bson/collation.js';
import { compareValues } from '../../base/bson/compare.js';
import { Doc } from '../../base/bson/document.js';
import { formatValue } from '../../base/bson/format.js';
import { CommandError } from '../../base/errors.js';
import { INDEXES_PER_COLLECTION_MAX } from '../../base/limits.js';
import { ID_INDEX, type IndexDefinition, parseIndexSpec } from '../../query/indexes/definition.js';
import { isNewIndex } from '../../query/indexes/identity.js';
import { isIdPattern } from '../../query/indexes/specs/spec.js';
import type { Define, IndexSpec } from '../../storage/journal/record.js';
import type { Collection, Index } from '../../storage/state/collection.js';

/** An index's name or key pattern. */
export type IndexReference = string | Doc;

/** Returns the indexes among `specs` that the collection lacks. Throws if one is invalid or conflicts with another. */
export function newIndexes(collection: Collection | undefined, specs: readonly Doc[]): IndexDefinition[] {
  const all = collection?.secondaryIndexes.map(({ definition }) => definition) ?? [];
  const presentCount = all.length;
  for (const spec of specs) {
    const definition = parseIndexSpec(spec, collection?.collation);
    if (definition.name === collection?.idIndexSpec.get('name') && !isIdPattern(definition.keyPattern)) {
      throw new CommandError('IndexKeySpecsConflict', `The index on _id is named ${definition.name}`);
    }
    if (isIdPattern(definition.keyPattern) && !isSameCollation(definition.collation, collection?.collation)) {
      throw new CommandError('BadValue', 'The _id index must have the same collation as the collection');
    }
    if (isNewIndex(definition, all)) all.push(definition);
  }
  if (all.length >= INDEXES_PER_COLLECTION_MAX) {
    throw new CommandError('CannotCreateIndex', `A collection may have at most ${INDEXES_PER_COLLECTION_MAX} indexes`);
  }
  return all.slice(presentCount);
}

/** The effect that gives a collection these indexes, announcing `changed` if an operation is named. */
export function withIndexes(
  { namespace, uuid, options }: Collection,
  indexes: readonly IndexSpec[],
  operation?: 'createIndexes' | 'dropIndexes',
  changed: readonly IndexSpec[] = [],
): Define {
  const definition = { uuid, options, indexes: indexes.map(({ spec, builder }) => ({ spec, builder })) };
  const fields = Doc.from({ operationDescription: Doc.from({ indexes: changed.map(({ spec }) => spec) }) });
  return { kind: 'define', namespace, definition, event: operation && { operation, fields } };
}

/** Frameworks tell by MongoDB's words that an index is missing, and it has other words for each command. */
const NOT_FOUND = {
  drop: (reference: IndexReference) =>
    typeof reference === 'string'
      ? `index not found with name [${reference}]`
      : `can't find index with key: ${formatValue(reference)}`,
  modify: (reference: IndexReference, { namespace }: Collection) =>
    `cannot find index ${typeof reference === 'string' ? reference : formatValue(reference)} for ns ${namespace}`,
};

export function findIndex(collection: Collection, reference: IndexReference, purpose: keyof typeof NOT_FOUND): Index {
  const isIt = ({ name, keyPattern }: IndexDefinition) =>
    typeof reference === 'string' ? name === reference : compareValues(keyPattern, reference) === 0;
  if (isIt(ID_INDEX) || reference === collection.idIndexSpec.get('name')) {
    throw new CommandError('InvalidOptions', `cannot ${purpose} _id index`);
  }
  const [index, other] = collection.indexes.filter(({ definition }) => isIt(definition));
  if (!index) throw new CommandError('IndexNotFound', NOT_FOUND[purpose](reference, collection));
  if (other) throw new CommandError(181, `Several indexes have the key ${formatValue(reference)}; give a name`);
  return index;
}
