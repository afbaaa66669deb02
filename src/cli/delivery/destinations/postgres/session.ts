import pg from 'pg';
import { GOODBYE_MS_MAX } from '../../../client/connection.js';
import { within } from '../../../client/deadline.js';
import { Failure } from '../../../failure.js';
import { Outage } from '../../destination.js';
import { Transaction } from './transaction.js';

const TIMEOUT_MS = 5 * 60_000;
const CONNECT_TIMEOUT_MS = 10_000;

const SESSION_SETTINGS = `
  -- A commit that is lost takes its position with it, but a consumer may by then have let go of those events.
  SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
  -- A watch that freezes must not keep the position's row locked against its standby.
  SET idle_in_transaction_session_timeout = '30s';
  -- Rows are best found by their key, which the planner doubts for a table that has only just been filled.
  SET random_page_cost = 1;
  SET jit = off`;

/** One connection to PostgreSQL, which is made when it is first needed, and again after it has failed. */
export class Session {
  #client: pg.Client | undefined;

  constructor(
    private readonly uri: string,
    private readonly timeoutMs = TIMEOUT_MS,
  ) {}

  /** The server and the database, without any secret. */
  get name(): string {
    const { host, port, database = '' } = this.#newClient();
    return `postgres://${host}:${port}/${database}`;
  }

  /** Runs the work in a transaction, and commits it. A trial is rolled back instead. */
  async transact<Result>(work: (transaction: Transaction) => Promise<Result>, isTrial = false): Promise<Result> {
    const client = this.#client ?? (await this.#connect());
    const transaction = new Transaction(client);
    const run = async () => {
      const result = await work(transaction);
      // A deferred constraint is otherwise checked only by a commit.
      if (isTrial) transaction.add({ text: 'SET CONSTRAINTS ALL IMMEDIATE' });
      await transaction.run({ text: isTrial ? 'ROLLBACK' : 'COMMIT' });
      return result;
    };
    try {
      return await within(this.timeoutMs, run());
    } catch (error) {
      const isAnswer = error instanceof pg.DatabaseError;
      await (isAnswer ? within(this.timeoutMs, client.query('ROLLBACK')).catch(() => this.close()) : this.close());
      throw error;
    }
  }

  async close(): Promise<void> {
    const client = this.#client;
    this.#client = undefined;
    if (client) await within(GOODBYE_MS_MAX, client.end()).catch(() => client.connection.stream.destroy());
  }

  async #connect(): Promise<pg.Client> {
    const client = this.#newClient();
    // The statement that is running, or the next one, fails with the same error.
    client.on('error', () => {});
    await client.connect();
    this.#client = client;
    await client.query(SESSION_SETTINGS).catch(async (error) => {
      await this.close();
      throw new Outage(error.message);
    });
    return client;
  }

  #newClient(): pg.Client {
    try {
      return new pg.Client({
        connectionString: this.uri,
        fallback_application_name: 'tesela',
        connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
        keepAlive: true,
        keepAliveInitialDelayMillis: CONNECT_TIMEOUT_MS,
      });
    } catch (error) {
      // The client's own message may quote the URL.
      const { code, path } = error as NodeJS.ErrnoException;
      throw new Failure('usage', path ? `Cannot read ${path}: ${code}` : 'The URL of PostgreSQL is malformed.');
    }
  }
}
