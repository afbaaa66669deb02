import pg from 'pg';
import { GOODBYE_MS_MAX } from '../../../client/connection.js';
import { unlessAborted, within } from '../../../client/deadline.js';
import { fieldOf, stringOf } from '../../../ejson/raw.js';
import type { Token } from '../../../events/token.js';
import { Failure } from '../../../failure.js';
import type { CollectionName } from '../../../input/namespace.js';
import { type Batch, type Destination, Displaced, Outage, type Send } from '../../destination.js';
import { type Change, ChangeReader } from '../copy/change.js';
import { byCollection } from '../copy/outcomes.js';
import { checkRename, type MirrorSettings } from '../copy/settings.js';
import { classify, isDuplicate } from './errors.js';
import { hadMoved, movePosition, readPosition } from './position.js';
import { rowWritesOf } from './rows.js';
import { fitsPostgres, Tables } from './tables.js';
import { Transaction } from './transaction.js';

const TIMEOUT_MS = 5 * 60_000;
const CONNECT_TIMEOUT_MS = 10_000;
/** After a table has had a row that an event inserts, as on a second snapshot, more are expected for this long. */
const OVERWRITING_MS = 10_000;

const SESSION_SETTINGS = `
  -- A commit that is lost takes its position with it, but a consumer may by then have let go of those events.
  SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
  -- A watch that freezes must not keep the position's row locked against its standby.
  SET idle_in_transaction_session_timeout = '30s';
  -- Rows are best found by their key, which the planner doubts for a table that has only just been filled.
  SET random_page_cost = 1;
  SET jit = off`;

export interface PostgresSettings extends MirrorSettings {
  readonly timeoutMs: number | undefined;
  /** The collections that get a table at the start, even if they are empty and so give no event. */
  firstCollections(): Promise<CollectionName[]>;
}

type Step = (transaction: Transaction) => Promise<void>;

/** Keeps a table in step for each collection, exactly once. A batch is one transaction, changes of schema included. */
export class PostgresDestination implements Destination {
  readonly name: string;
  readonly batchEventsMax = 10_000;
  readonly isTransactional = true;
  readonly #tables: Tables;
  readonly #changes: ChangeReader;
  #client: pg.Client | undefined;
  #position: Token | undefined;
  #overwritesUntilMs = 0;

  constructor(private readonly settings: PostgresSettings) {
    const { host, port, database = '' } = this.#newClient();
    this.name = `postgres://${host}:${port}/${database}`;
    this.#changes = new ChangeReader(settings.stillMatches);
    this.#tables = new Tables(settings.scope, settings.owns);
  }

  async open(): Promise<Token | undefined> {
    this.#position = await this.#storedPosition().catch((error) => Promise.reject(classify(error, this.name, [])));
    return this.#position;
  }

  prepare(batch: Batch): Send {
    const steps = this.#stepsOf(batch.events);
    return (signal) =>
      unlessAborted(this.#send(batch, steps), signal).catch((error) => {
        throw classify(error, this.name, batch.events);
      });
  }

  async close(): Promise<void> {
    const client = this.#client;
    this.#client = undefined;
    if (client) await within(GOODBYE_MS_MAX, client.end()).catch(() => client.connection.stream.destroy());
  }

  /** Between two changes of schema, each document is written once, however often it has changed. */
  #stepsOf(events: readonly Buffer[]): Step[] {
    const steps: Step[] = [];
    const pending: Change[] = [];
    const flush = () => steps.push(...byCollection(pending.splice(0)).map((changes) => this.#documentStep(changes)));
    for (const event of events) {
      const change = this.#changes.read(event);
      if (!change) continue;
      if (change.isOfDocument) {
        pending.push(change);
        continue;
      }
      const step = this.#schemaStep(change);
      if (!step) continue;
      flush();
      steps.push(step);
    }
    flush();
    return steps;
  }

  #documentStep(changes: readonly Change[]): Step {
    const { name } = changes[0] as Change;
    const writes = rowWritesOf(name, changes);
    return async (transaction) => {
      await this.#tables.ensure(transaction, name);
      await writes.write(transaction, this.settings.lookUp, performance.now() < this.#overwritesUntilMs);
    };
  }

  /** Indexes, options and views have no counterpart here. */
  #schemaStep(change: Change): Step | undefined {
    const { operation, name } = change;
    const tables = this.#tables;
    if (operation === 'drop') return (transaction) => tables.drop(transaction, name);
    if (operation === 'rename') {
      const to = change.newName;
      checkRename(change, this.settings);
      return (transaction) => tables.rename(transaction, name, to);
    }
    const isView = stringOf(fieldOf(change.field('operationDescription'), 'viewOn')) !== undefined;
    return operation === 'create' && !isView ? (transaction) => tables.ensure(transaction, name) : undefined;
  }

  async #send({ position, isTrial }: Batch, steps: readonly Step[]): Promise<void> {
    const { job, firstCollections } = this.settings;
    const first = this.#position === undefined ? (await firstCollections()).filter(fitsPostgres) : [];
    const write = async (transaction: Transaction) => {
      transaction.add(movePosition(job, this.#position, position));
      for (const name of first) await this.#tables.ensure(transaction, name);
      for (const step of steps) await step(transaction);
    };
    try {
      await this.#inTransaction(write, isTrial).catch((error) => {
        if (!isDuplicate(error)) throw error;
        this.#overwritesUntilMs = Number.POSITIVE_INFINITY;
        return this.#inTransaction(write, isTrial).finally(() => {
          this.#overwritesUntilMs = performance.now() + OVERWRITING_MS;
        });
      });
    } catch (error) {
      if (!hadMoved(error)) throw error;
      if ((await this.#storedPosition()) !== position) {
        const hint =
          'If two watches deliver there, stop one, or give both the same --consumer. Then run this command again.';
        throw new Displaced(`The position of ${job} in ${this.name} was moved by something else.`, hint);
      }
    }
    if (!isTrial) this.#position = position;
  }

  #storedPosition(): Promise<Token | undefined> {
    return this.#inTransaction((transaction) => readPosition(transaction, this.settings.job));
  }

  async #inTransaction<Result>(work: (transaction: Transaction) => Promise<Result>, isTrial = false): Promise<Result> {
    const { timeoutMs = TIMEOUT_MS } = this.settings;
    const client = this.#client ?? (await this.#connect());
    const transaction = new Transaction(client);
    const run = async () => {
      const result = await work(transaction);
      // A deferred constraint is otherwise checked only by a commit.
      if (isTrial) transaction.add({ text: 'SET CONSTRAINTS ALL IMMEDIATE' });
      await transaction.run({ text: isTrial ? 'ROLLBACK' : 'COMMIT' });
      if (isTrial) this.#tables.forget();
      return result;
    };
    try {
      return await within(timeoutMs, run());
    } catch (error) {
      this.#tables.forget();
      const isAnswer = error instanceof pg.DatabaseError;
      await (isAnswer ? within(timeoutMs, client.query('ROLLBACK')).catch(() => this.close()) : this.close());
      throw error;
    }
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
        connectionString: this.settings.uri,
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
