import type { Doc } from '../../../engine/base/bson/document.js';
import { CommandError } from '../../../engine/base/errors.js';
import type { Namespace } from '../../../engine/base/namespace.js';
import type { WriteCore } from '../../../engine/cluster/core.js';
import { creationOf } from '../../../engine/execution/schema/collections.js';
import { newIndexes, withIndexes } from '../../../engine/execution/schema/index-specs.js';
import type { IndexCounts } from '../../../engine/execution/schema/indexes.js';
import type { WriteSet } from '../../../engine/execution/writes/evaluate/write-set.js';
import { withoutUnknownOptions } from '../../../engine/query/indexes/specs/spec.js';
import { onCollection } from '../../access/privileges.js';
import type { WireCommand } from '../../requests/request.js';

export const createIndexes: WireCommand = {
  privileges: onCollection('createIndex'),
  role: 'statement',
  async run({ fields, namespace, engine, core, transaction, operation, origin }) {
    const given = fields.documents('indexes') ?? fields.missing('indexes');
    const specs = fields.flag('ignoreUnknownIndexOptions') ? given.map(withoutUnknownOptions) : given;
    // Every replica builds at the same records, which meets any quorum.
    fields.accept('commitQuorum');
    fields.finish();
    if (specs.length === 0) throw new CommandError('BadValue', 'Must specify at least one index to create');
    const createdCollectionAutomatically = !(
      transaction?.writeSet.collection(namespace) ?? core.state.catalog.get(namespace)
    );
    const { before, after } = transaction
      ? createInTransaction(core, transaction.writeSet, namespace, specs)
      : await operation.wait(engine.indexes.create(namespace, specs, operation, origin));
    return {
      numIndexesBefore: before,
      numIndexesAfter: after,
      createdCollectionAutomatically: before === after ? undefined : createdCollectionAutomatically,
      note: before === after ? 'all indexes already exist' : undefined,
    };
  },
};

function createInTransaction(
  core: WriteCore,
  writeSet: WriteSet,
  namespace: Namespace,
  specs: readonly Doc[],
): IndexCounts {
  let collection = writeSet.collection(namespace) ?? writeSet.define(creationOf(core, namespace));
  const before = collection.secondaryIndexes.length + 1;
  for (const { spec } of newIndexes(collection, specs)) {
    collection = writeSet.define(
      withIndexes(collection, [...collection.indexes, { spec }], 'createIndexes', [{ spec }]),
    );
  }
  return { before, after: collection.secondaryIndexes.length + 1 };
}
