import type { Doc } from '../../../engine/base/bson/document.js';
import { CommandError } from '../../../engine/base/errors.js';
import type { Namespace } from '../../../engine/base/namespace.js';
import type { Core } from '../../../engine/cluster/core.js';
import { creationOf } from '../../../engine/execution/schema/collections.js';
import { newIndexes, withIndexes } from '../../../engine/execution/schema/index-specs.js';
import type { IndexCounts } from '../../../engine/execution/schema/indexes.js';
import type { Draft } from '../../../engine/execution/writes/draft.js';
import { withoutUnknownOptions } from '../../../engine/query/indexes/spec.js';
import { onCollection } from '../../access/privileges.js';
import type { WireCommand } from '../../requests/request.js';

export const createIndexes: WireCommand = {
  privileges: onCollection('createIndex'),
  role: 'statement',
  async run({ fields, namespace, engine, core, transaction, operation }) {
    const given = fields.documents('indexes') ?? fields.missing('indexes');
    const specs = fields.flag('ignoreUnknownIndexOptions') ? given.map(withoutUnknownOptions) : given;
    // Every replica builds at the same records, which meets any quorum.
    fields.accept('commitQuorum');
    fields.finish();
    if (specs.length === 0) throw new CommandError('BadValue', 'Must specify at least one index to create');
    const createdCollectionAutomatically = !(
      transaction?.draft.collection(namespace) ?? core.state.catalog.get(namespace)
    );
    const { before, after } = transaction
      ? createInDraft(core, transaction.draft, namespace, specs)
      : await operation.wait(engine.indexes.create(namespace, specs, operation));
    return {
      numIndexesBefore: before,
      numIndexesAfter: after,
      createdCollectionAutomatically: before === after ? undefined : createdCollectionAutomatically,
      note: before === after ? 'all indexes already exist' : undefined,
    };
  },
};

function createInDraft(core: Core, draft: Draft, namespace: Namespace, specs: readonly Doc[]): IndexCounts {
  let collection = draft.collection(namespace) ?? draft.define(creationOf(core, namespace));
  const before = collection.secondaryIndexes.length + 1;
  for (const { spec } of newIndexes(collection, specs)) {
    collection = draft.define(withIndexes(collection, [...collection.indexes, { spec }], 'createIndexes', [{ spec }]));
  }
  return { before, after: collection.secondaryIndexes.length + 1 };
}
