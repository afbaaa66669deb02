import { STORE_FORMAT } from '../store/sqlite/database.js';
import { Store } from '../store/store.js';
import { addBlockFilters } from './block-filters.js';
import { rebuildCollatedIndexes } from './collated-indexes.js';

/**
 * Brings one part of a store up to date. It runs before the node reads its state or applies a record.
 *
 * A migration must be safe to run again. A long one may call `store.commit()` to bound SQLite's log, and a crash then
 * leaves its work half done in a store that still has the old version.
 */
export type Migration = (store: Store) => void;

/** The migrations that lead to each format from the one before it, in the order in which they run. */
const MIGRATIONS_TO: ReadonlyMap<number, readonly Migration[]> = new Map<number, Migration[]>([
  [2, [addBlockFilters, rebuildCollatedIndexes]],
]);

/** Opens a node's store, and migrates it if an earlier release wrote it. One of a later release is refused untouched. */
export function openStore(directory: string): Store {
  const store = new Store(directory);
  try {
    const found = store.database.pragma('user_version', { simple: true }) as number;
    for (let format = found + 1; format <= STORE_FORMAT; format++) {
      for (const migrate of MIGRATIONS_TO.get(format) ?? []) migrate(store);
      // The version is part of SQLite's transaction, so it becomes durable together with the last of the work.
      store.database.pragma(`user_version = ${format}`);
      store.commit();
    }
    return store;
  } catch (error) {
    store.close();
    throw error;
  }
}
