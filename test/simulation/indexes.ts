import assert from 'node:assert/strict';
import { Doc } from '../../src/engine/base/bson/document.js';
import type { Host } from './world/host.js';

/** Every finished index on a node has exactly the entries of that node's documents, and knows of their arrays. */
export function checkIndexes({ id, engine, dispatcher }: Host): void {
  if (!engine || !dispatcher) return;
  const { store, state, time } = engine.core.replica;
  store.flush();
  const keysIn = (table: string, space: number) =>
    store.database.prepare(`SELECT key FROM ${table} WHERE space = ?`).pluck().all(space) as string[];
  for (const { namespace, space, indexes } of state.catalog.indexed()) {
    const documents = keysIn('documents', space).map((key) => ({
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
      assert.deepEqual(keysIn('entries', index.space).sort(), expected.sort(), `${about} differs from its documents`);
    }
  }
}
