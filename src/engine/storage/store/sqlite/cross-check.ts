import type { Database } from 'better-sqlite3';
import { Damage } from '../../../base/faults.js';

// SQLite finds a row through an index, and takes the indexed columns from there without a look at the row's own. So one
// flipped bit in an index would give a sound row of another key, or of another collection.

interface Lookup {
  readonly table: string;
  /** Needed only if the table has several. */
  readonly index?: string;
  /** The columns of that index. */
  readonly indexed: readonly string[];
  /** A column that every read uses. The check is made when it is read. */
  readonly guarded: string;
  readonly others?: readonly string[];
}

/** Returns SQL for the rows of a table, which fails if an entry of the index and its row disagree. */
export function crossChecked({ table, index, indexed, guarded, others = [] }: Lookup): string {
  const agrees = indexed.map((column) => `held.${column} = listed.${column}`).join(' AND ');
  const columns = [
    ...indexed.map((column) => `listed.${column}`),
    ...others.map((column) => `held.${column}`),
    `iif(${agrees}, held.${guarded}, misfiled()) AS ${guarded}`,
  ];
  // SQLite flattens this into the query around it, which then seeks no more often than it would without.
  return `(
    SELECT ${columns.join()} FROM ${table} AS listed ${index ? `INDEXED BY ${index}` : ''}
    LEFT JOIN ${table} AS held ON held.rowid = listed.rowid)`;
}

export function enableCrossChecks(database: Database): void {
  database.function('misfiled', () => {
    throw new Damage('the store is damaged: a key leads to the wrong row');
  });
}
