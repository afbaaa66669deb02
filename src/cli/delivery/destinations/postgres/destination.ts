import { unlessAborted } from '../../../client/deadline.js';
import { fieldOf, stringOf } from '../../../ejson/raw.js';
import type { Token } from '../../../events/token.js';
import type { CollectionName } from '../../../input/namespace.js';
import { type Batch, type Destination, Displaced, type Send } from '../../destination.js';
import { type Change, ChangeReader } from '../copy/change.js';
import { byCollection } from '../copy/outcomes.js';
import { checkRename, type MirrorSettings } from '../copy/settings.js';
import { EarlyCopy, type Insertion } from './early-copy.js';
import { classify, isDuplicate } from './errors.js';
import { hadMoved, movePosition, readPosition } from './position.js';
import { rowWritesOf } from './rows.js';
import { Session } from './session.js';
import { fitsPostgres, Tables } from './tables.js';
import type { Transaction } from './transaction.js';

/** After a table has had a row that an event inserts, as on a second snapshot, more are expected for this long. */
const OVERWRITING_MS = 10_000;
/** A smaller batch means that the watch is keeping up, and so needs no second connection. */
const EARLY_COPY_BYTES_MIN = 512 * 1024;
/** Whatever made an early copy fail is likely to do so again, so none is tried for this long. */
const EARLY_COPY_PAUSE_MS = 60_000;

export interface PostgresSettings extends MirrorSettings {
  readonly timeoutMs: number | undefined;
  /** The collections that get a table at the start, even if they are empty and so give no event. */
  firstCollections(): Promise<CollectionName[]>;
}

interface Step {
  write(transaction: Transaction): Promise<void>;
  /** Set if it does nothing but insert rows. */
  readonly insertion?: Insertion | undefined;
}

/** Keeps a table in step for each collection, exactly once. A batch is one transaction, changes of schema included. */
export class PostgresDestination implements Destination {
  readonly name: string;
  readonly batchEventsMax = 10_000;
  readonly isTransactional = true;
  readonly #tables: Tables;
  readonly #changes: ChangeReader;
  #session: Session;
  /** For an early copy. When that commits, the two sessions change places. */
  #spare: Session;
  #position: Token | undefined;
  #overwritesUntilMs = 0;
  /** Whether a batch that only inserts is being sent. The next cannot depend on it, unless they insert the same `_id`. */
  #isInserting = false;
  #early: { readonly steps: readonly Step[]; readonly copy: EarlyCopy } | undefined;
  #earlyCopiesFromMs = 0;

  constructor(private readonly settings: PostgresSettings) {
    this.#session = new Session(settings.uri, settings.timeoutMs);
    this.#spare = new Session(settings.uri, settings.timeoutMs);
    this.name = this.#session.name;
    this.#changes = new ChangeReader(settings.stillMatches);
    this.#tables = new Tables(settings.scope, settings.owns);
  }

  async open(): Promise<Token | undefined> {
    this.#position = await this.#storedPosition().catch((error) => Promise.reject(classify(error, this.name, [])));
    return this.#position;
  }

  prepare(batch: Batch): Send {
    const steps = this.#stepsOf(batch.events);
    if (this.#suitsEarlyCopy(batch, steps)) {
      this.#early = {
        steps,
        copy: new EarlyCopy(
          this.#spare,
          steps.flatMap(({ insertion }) => insertion ?? []),
        ),
      };
    }
    return (signal) =>
      unlessAborted(this.#send(batch, steps), signal).catch((error) => {
        throw classify(error, this.name, batch.events);
      });
  }

  async close(): Promise<void> {
    void this.#early?.copy.abandon();
    await Promise.all([this.#session.close(), this.#spare.close()]);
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
      const write = this.#schemaWrite(change);
      if (!write) continue;
      flush();
      steps.push({ write });
    }
    flush();
    return steps;
  }

  #documentStep(changes: readonly Change[]): Step {
    const { name } = changes[0] as Change;
    const writes = rowWritesOf(name, changes);
    const write = async (transaction: Transaction) => {
      await this.#tables.ensure(transaction, name);
      await writes.write(transaction, this.settings.lookUp, performance.now() < this.#overwritesUntilMs);
    };
    return { write, insertion: writes.insertion };
  }

  /** Indexes, options and views have no counterpart here. */
  #schemaWrite(change: Change): Step['write'] | undefined {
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

  /** A table that a batch has to make first is not there for another connection to copy into. */
  #onlyInserts(steps: readonly Step[]): boolean {
    return steps.length > 0 && steps.every(({ insertion }) => insertion && this.#tables.isKnown(insertion.table));
  }

  #suitsEarlyCopy({ events }: Batch, steps: readonly Step[]): boolean {
    if (!this.#isInserting || this.#early || !this.#onlyInserts(steps)) return false;
    if (performance.now() < Math.max(this.#earlyCopiesFromMs, this.#overwritesUntilMs)) return false;
    return events.reduce((bytes, event) => bytes + event.length, 0) >= EARLY_COPY_BYTES_MIN;
  }

  async #send(batch: Batch, steps: readonly Step[]): Promise<void> {
    try {
      if (!(await this.#commitEarlyCopy(batch, steps))) {
        this.#isInserting = this.#onlyInserts(steps);
        await this.#write(batch, steps);
      }
      if (!batch.isTrial) this.#position = batch.position;
    } finally {
      this.#isInserting = false;
    }
  }

  /** Resolves with false if the batch has still to be written. */
  async #commitEarlyCopy({ position }: Batch, steps: readonly Step[]): Promise<boolean> {
    const early = this.#early;
    if (early?.steps === steps) {
      this.#early = undefined;
      this.#isInserting = true;
      this.#swapSessions();
      if (await early.copy.commit(movePosition(this.settings.job, this.#position, position))) return true;
      this.#earlyCopiesFromMs = performance.now() + EARLY_COPY_PAUSE_MS;
      // The server may allow only one connection, so the one that has worked is used again.
      this.#swapSessions();
    }
    this.#isInserting = false;
    // Any other early copy is of a later batch, which must now wait for this one.
    await this.#early?.copy.abandon();
    this.#early = undefined;
    return false;
  }

  #swapSessions(): void {
    [this.#session, this.#spare] = [this.#spare, this.#session];
  }

  async #write({ position, isTrial }: Batch, steps: readonly Step[]): Promise<void> {
    const { job, firstCollections } = this.settings;
    const first = this.#position === undefined ? (await firstCollections()).filter(fitsPostgres) : [];
    const write = async (transaction: Transaction) => {
      transaction.add(movePosition(job, this.#position, position));
      for (const name of first) await this.#tables.ensure(transaction, name);
      for (const step of steps) await step.write(transaction);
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
  }

  #storedPosition(): Promise<Token | undefined> {
    return this.#inTransaction((transaction) => readPosition(transaction, this.settings.job));
  }

  async #inTransaction<Result>(work: (transaction: Transaction) => Promise<Result>, isTrial = false): Promise<Result> {
    try {
      const result = await this.#session.transact(work, isTrial);
      if (isTrial) this.#tables.forget();
      return result;
    } catch (error) {
      this.#tables.forget();
      throw error;
    }
  }
}
