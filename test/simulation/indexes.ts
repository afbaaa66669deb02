import assert from 'node:assert/strict';
import { Doc } from '../../src/engine/base/bson/document.js';
import { CommandError } from '../../src/engine/base/errors.js';
import type { Replica } from '../../src/engine/storage/apply/replica.js';
import { rowsOf } from '../support/rows.js';
import type { Host } from './world/host.js';

/** Every finished index on a node has exactly the entries of that node's documents, and knows of their arrays. */
export async function checkIndexes({ id, engine, dispatcher }: Host): Promise<void> {
  if (!engine || !dispatcher) return;
  await engine.core
    .betweenRecords(() => compareIndexes(engine.core.replica as Replica, id))
    .catch((error) => {
      // The node has stopped meanwhile.
      if (!(error instanceof CommandError)) throw error;
    });
}

function compareIndexes({ store, state, time }: Replica, id: string): void {
  // What has moved to another node is no longer kept current while it waits to be deleted.
  const keysIn = (table: 'documents' | 'entries', space: number, collection: number) =>
    rowsOf(store, table, space)
      .filter(({ key, value }) => store.holdings.has(collection, table === 'entries' ? (value as string) : key))
      .map(({ key }) => key);
  for (const { namespace, space, indexes } of state.catalog.indexed()) {
    const documents = keysIn('documents', space, space).map((key) => ({
      key,
      document: Doc.read(store.documents.get(space, key, time) as Buffer),
    }));
    for (const index of indexes.filter(({ builder }) => !builder)) {
      const about = `the index ${index.definition.name} of ${namespace} on ${id}`;
      const expected = documents.flatMap(({ key, document }) => {
        const { keys, arrayFields } = index.definition.keysOf(document);
        assert.equal(arrayFields & ~(state.catalog.multikey.get(index.space) ?? 0), 0, `${about} missed an array`);
        return keys.map((indexKey) => indexKey + key);
      });
      assert.deepEqual(
        keysIn('entries', index.space, space).sort(),
        expected.sort(),
        `${about} differs from its documents`,
      );
    }
  }
}
