import { BLOCKS_SCHEMA } from '../store/sqlite/database.js';
import type { Store } from '../store/store.js';

/** Gives the index of history a column for key filters. Older blocks have none, so a search for a key reads them. */
export function addBlockFilters({ database }: Store): void {
  const columns = database.pragma('table_info(blocks)') as { name: string }[];
  if (columns.some(({ name }) => name === 'keyFilter')) return;
  database.exec(`
    DROP INDEX blocks_by_time;
    ALTER TABLE blocks RENAME TO unfiltered_blocks;
    ${BLOCKS_SCHEMA}
    INSERT INTO blocks SELECT *, NULL FROM unfiltered_blocks;
    DROP TABLE unfiltered_blocks;
  `);
}
