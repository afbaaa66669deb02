import { randomBytes } from 'node:crypto';
import pg from 'pg';
import { parseRaw } from '../../../ejson/parse.js';
import type { RawValue } from '../../../ejson/raw.js';
import { type CollectionName, isInScope, type Scope } from '../../../input/namespace.js';
import { Rejection } from '../../destination.js';
import type { Transaction } from './transaction.js';

/** PostgreSQL would cut a longer name short, and two collections could then share a table. */
const NAME_BYTES_MAX = 63;
const FETCH_ROWS = 10_000;

/** Workers that make or drop the same table take turns. The number is "tesela" in ASCII. */
const TAKE_TURNS = { text: 'SELECT pg_advisory_xact_lock(127978993970273)' };

export const fitsPostgres = ({ database, collection }: CollectionName): boolean =>
  [database, collection].every((name) => Buffer.byteLength(name) <= NAME_BYTES_MAX);

const nameTooLong = (): Rejection =>
  new Rejection(`the name of a schema or a table has at most ${NAME_BYTES_MAX} bytes`, true);

/** A collection's table, as SQL. */
export function tableOf(name: CollectionName): string {
  if (fitsPostgres(name)) return `${pg.escapeIdentifier(name.database)}.${pg.escapeIdentifier(name.collection)}`;
  throw nameTooLong();
}

/** Makes, drops and renames the tables of collections. */
export class Tables {
  /** Those that need not be looked for again. */
  readonly #known = new Set<string>();

  /** @param owns Whether a row is this worker's, if several share the stream. */
  constructor(
    private readonly scope: Scope,
    private readonly owns: ((id: RawValue) => boolean) | undefined,
  ) {}

  /** To be called when a transaction does not commit, since it may have made some. */
  forget(): void {
    this.#known.clear();
  }

  isKnown(table: string): boolean {
    return this.#known.has(table);
  }

  async ensure(transaction: Transaction, name: CollectionName): Promise<void> {
    const table = tableOf(name);
    if (this.#known.has(table)) return;
    if (!(await exists(transaction, name))) {
      await ensureSchema(transaction, name.database);
      // An index shares its names with tables, and no collection has a `$` in its name.
      const key = `id text COLLATE "C" CONSTRAINT "id$${randomBytes(8).toString('hex')}" PRIMARY KEY`;
      transaction.add({ text: `CREATE TABLE IF NOT EXISTS ${table} (${key}, doc jsonb NOT NULL)` });
    }
    this.#known.add(table);
  }

  async drop(transaction: Transaction, name: CollectionName): Promise<void> {
    if (!(await exists(transaction, name))) return;
    this.#known.delete(tableOf(name));
    if (this.owns) await this.#moveOwnRows(transaction, name, undefined);
    else transaction.add({ text: `DROP TABLE ${tableOf(name)}` });
  }

  /** A table outside the scope may be anyone's, so it is never taken or replaced. */
  async rename(transaction: Transaction, from: CollectionName, to: CollectionName): Promise<void> {
    if (!fitsPostgres(to)) throw nameTooLong();
    if (isInScope(to, this.scope)) await this.drop(transaction, to);
    else if (!this.owns && (await exists(transaction, to))) return this.drop(transaction, from);
    if (!isInScope(from, this.scope) || !(await exists(transaction, from))) return;
    this.#known.delete(tableOf(from));
    if (this.owns) {
      await this.ensure(transaction, to);
      return this.#moveOwnRows(transaction, from, to);
    }
    // A table changes its schema and its name in two steps, and needs a name in between that no other has.
    const passing = `moving$${randomBytes(8).toString('hex')}`;
    const [left, arrived] = [from, to].map(({ database }) => tableOf({ database, collection: passing }));
    transaction.add({ text: `ALTER TABLE ${tableOf(from)} RENAME TO "${passing}"` });
    if (left !== arrived) {
      await ensureSchema(transaction, to.database);
      transaction.add({ text: `ALTER TABLE ${left} SET SCHEMA ${pg.escapeIdentifier(to.database)}` });
    }
    transaction.add({ text: `ALTER TABLE ${arrived} RENAME TO ${pg.escapeIdentifier(to.collection)}` });
  }

  /**
   * Workers that share a stream each meet a drop or a rename at their own time, when others may have written what came
   * after it. So each takes out only its own rows, and the one that leaves the table empty drops it.
   */
  async #moveOwnRows(transaction: Transaction, from: CollectionName, to: CollectionName | undefined): Promise<void> {
    const table = tableOf(from);
    const removal = `DELETE FROM ${table} WHERE id = ANY (ARRAY(SELECT json_array_elements_text($1)))`;
    const text = to
      ? `WITH moved AS (${removal} RETURNING id, doc) INSERT INTO ${tableOf(to)} (id, doc) SELECT * FROM moved
         ON CONFLICT (id) DO UPDATE SET doc = excluded.doc`
      : removal;
    transaction.add({ text: `LOCK TABLE ${table}` });
    transaction.add({ text: `DECLARE ids CURSOR FOR SELECT id FROM ${table}` });
    let othersCount = 0;
    for (;;) {
      const { rows } = await transaction.run({ text: `FETCH ${FETCH_ROWS} FROM ids` });
      if (rows.length === 0) break;
      const own = rows.flat().filter((id) => this.owns?.(parseRaw(id)));
      othersCount += rows.length - own.length;
      transaction.add({ text, values: [JSON.stringify(own)] });
    }
    transaction.add({ text: 'CLOSE ids' });
    if (othersCount === 0) transaction.add({ text: `DROP TABLE ${table}` });
  }
}

async function exists(transaction: Transaction, name: CollectionName): Promise<boolean> {
  const text = 'SELECT WHERE to_regclass($1) IS NOT NULL';
  return fitsPostgres(name) && (await transaction.run({ text, values: [tableOf(name)] })).count > 0;
}

/** It looks first, because IF NOT EXISTS needs the right to make a schema even when there is nothing to make. */
export async function ensureSchema(transaction: Transaction, name: string): Promise<void> {
  transaction.add(TAKE_TURNS);
  const { count } = await transaction.run({ text: 'SELECT FROM pg_namespace WHERE nspname = $1', values: [name] });
  if (count === 0) transaction.add({ text: `CREATE SCHEMA ${pg.escapeIdentifier(name)}` });
}
