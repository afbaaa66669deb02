import pg from 'pg';
import { isToken, type Token } from '../../../events/token.js';
import { Failure } from '../../../failure.js';
import { ensureSchema } from './tables.js';
import type { Statement, Transaction } from './transaction.js';

/** No database has a `$` in its name, so no collection's table can be in this schema. */
const SCHEMA = 'tesela$';
const TABLE = `${SCHEMA}.positions`;
const FORMAT_VERSION = 1;
const NOT_NULL_VIOLATION = '23502';

/** Waits for a transaction that is moving the position, such as the last of a watch that was killed. */
export async function readPosition(transaction: Transaction, job: string): Promise<Token | undefined> {
  if ((await transaction.run({ text: `SELECT WHERE to_regclass('${TABLE}') IS NULL` })).count > 0) {
    await ensureSchema(transaction, SCHEMA);
    const columns = 'job text PRIMARY KEY, token text NOT NULL, format integer NOT NULL';
    transaction.add({ text: `CREATE TABLE IF NOT EXISTS ${TABLE} (${columns})` });
  }
  const { rows } = await transaction.run({
    text: `SELECT token, format FROM ${TABLE} WHERE job = $1 FOR UPDATE`,
    values: [job],
  });
  const [token, format] = rows[0] ?? [];
  if (token === undefined) return undefined;
  const subject = `The position of ${job} in ${TABLE}`;
  if (Number(format) > FORMAT_VERSION) {
    throw new Failure('failed', `${subject} was saved by a newer Tesela, in format ${format}.`, 'Upgrade to read it.');
  }
  if (!isToken(token))
    throw new Failure('failed', `${subject} is damaged.`, 'Correct its row, or delete the row to start again.');
  return token;
}

/** If the stored position is not `from`, this sets a null, which fails the transaction without a round trip to ask. */
export const movePosition = (job: string, from: Token | undefined, to: Token): Statement => ({
  text: `INSERT INTO ${TABLE} AS stored (job, token, format) VALUES ($1, $3, ${FORMAT_VERSION})
         ON CONFLICT (job) DO UPDATE SET token = CASE WHEN stored.token = $2 THEN excluded.token END`,
  values: [job, from ?? null, to],
});

/** Whether `movePosition` failed because the position had moved. */
export const hadMoved = (error: unknown): boolean =>
  error instanceof pg.DatabaseError && error.code === NOT_NULL_VIOLATION && error.schema === SCHEMA;
