import type { ClientSession, MongoClient } from 'mongodb';
import { clusterIdOf } from '../../../admin/identity.js';
import { createClient, hangUp, maskUri } from '../../../client/connection.js';
import { unlessAborted } from '../../../client/deadline.js';
import type { Token } from '../../../events/token.js';
import { Failure } from '../../../failure.js';
import { type CollectionName, namespaceOf } from '../../../input/namespace.js';
import { isCapped, listCollections, STATE_DATABASE } from '../../../mirror/catalog.js';
import { isConflict, Target } from '../../../mirror/target.js';
import type { Batch, Destination, Send } from '../../destination.js';
import { type Change, ChangeReader } from '../copy/change.js';
import { byCollection } from '../copy/outcomes.js';
import type { MirrorSettings } from '../copy/settings.js';
import { Refused, type Writes, writeAfresh, writeInPlace, writeRepeatably, writesOf } from './documents.js';
import { classify } from './errors.js';
import { StoredPosition } from './position.js';
import { changeSchema } from './schema.js';
import { type Step, stepsOf } from './steps.js';

export interface MongoSettings extends MirrorSettings {
  readonly sourceClusterId: string;
}

interface Connection {
  readonly client: MongoClient;
  readonly session: ClientSession;
  readonly target: Target;
  readonly position: StoredPosition;
}

/** Keeps the same collections in step in a MongoDB or another Tesela, exactly once. */
export class MongoDestination implements Destination {
  readonly name: string;
  readonly batchEventsMax = 5000;
  readonly isTransactional = true;

  readonly #changes: ChangeReader;
  #connection: Connection | undefined;
  /** The collections that the destination is known to have, and whether each is capped. */
  readonly #cappedness = new Map<string, boolean>();
  /** The events of steps that committed before a later step failed. They are left out when their batch is retried. */
  readonly #committedEvents = new WeakSet<Buffer>();

  constructor(private readonly settings: MongoSettings) {
    this.#changes = new ChangeReader(settings.stillMatches);
    this.name = maskUri(settings.uri);
  }

  async open(): Promise<Token | undefined> {
    const { uri, job, scope, sourceClusterId } = this.settings;
    if (!this.#connection) {
      const client = await createClient(uri);
      const session = client.startSession({ causalConsistency: false });
      this.#connection = { client, session, target: new Target(client), position: new StoredPosition(client, job) };
    }
    const { client, session, target, position } = this.#connection;
    try {
      await client.connect();
      await this.#checkIsSuitable(client, (await clusterIdOf(client, scope)) === sourceClusterId);
      await target.createIfAbsent({ database: STATE_DATABASE, collection: 'positions' });
      return await position.open(session);
    } catch (error) {
      throw classify(error, this.name);
    }
  }

  prepare(batch: Batch): Send {
    const steps = stepsOf(batch, this.#changes);
    return (signal) =>
      unlessAborted(this.#send(batch, steps, signal), signal).catch((error) => {
        this.#cappedness.clear();
        throw classify(error, this.name);
      });
  }

  async close(): Promise<void> {
    if (this.#connection) await hangUp(this.#connection.client);
  }

  async #checkIsSuitable(client: MongoClient, isSource: boolean): Promise<void> {
    if (isSource) throw new Failure('usage', `${this.name} is the cluster that is being watched.`);
    const { setName, msg } = await client.db('admin').command({ hello: 1 });
    if (setName || msg === 'isdbgrid') return;
    const hint = 'Start it with --replSet, and run rs.initiate(). One member is enough.';
    throw new Failure('failed', `${this.name} is a standalone server, which has no transactions.`, hint);
  }

  async #send(batch: Batch, prepared: readonly Step[], signal: AbortSignal): Promise<void> {
    const events = batch.events.filter((event) => !this.#committedEvents.has(event));
    if (events.length === 0 && batch.events.length > 0) return;
    const steps = events.length < batch.events.length ? stepsOf({ ...batch, events }, this.#changes) : prepared;
    for (const step of steps) {
      signal.throwIfAborted();
      await this.#take(step, batch.isTrial ?? false);
      if (step !== steps.at(-1) && !batch.isTrial) for (const event of step.events) this.#committedEvents.add(event);
    }
  }

  async #take(step: Step, isTrial: boolean): Promise<void> {
    const { client, target, position } = this.#connection as Connection;
    const { lookUp } = this.settings;
    if (step.schemaChanges.length > 0) {
      this.#cappedness.clear();
      if (await position.hasReached(step.position)) return position.confirm(step.position);
      const once = (firstHalf: () => Promise<void>) => position.once(step.position, firstHalf);
      for (const change of step.schemaChanges) await changeSchema(change, { ...this.settings, target, once });
    }
    const transactional: Writes[] = [];
    for (const changes of byCollection(step.documentChanges)) {
      const { name } = changes[0] as Change;
      const isCapped = await this.#isCapped(name);
      if (isCapped && (await position.hasReached(step.position))) return position.confirm(step.position);
      const writes = await writesOf(changes, client.db(name.database), lookUp);
      if (isCapped) await writeRepeatably(target, writes);
      else transactional.push(writes);
    }
    await this.#commit(step.position, transactional, writeInPlace, isTrial).catch((error) => {
      if (!(error instanceof Refused && isConflict(error))) throw error;
      return this.#commit(step.position, transactional, writeAfresh, isTrial);
    });
  }

  /**
   * The documents were read before this transaction began. They are still the same if the position is, because every
   * write to them moves it.
   */
  async #commit(next: Token, all: readonly Writes[], write: typeof writeInPlace, isTrial: boolean): Promise<void> {
    const { session, target, position } = this.#connection as Connection;
    session.startTransaction({ writeConcern: { w: 'majority' }, readPreference: 'primary' });
    try {
      const hasMoved = await position.move(next, session);
      if (hasMoved) for (const writes of all) await write(target.with({ session }), writes);
      if (isTrial) return;
      if (hasMoved) await session.commitTransaction();
      position.confirm(next);
    } finally {
      if (session.inTransaction()) await session.abortTransaction();
    }
  }

  /** Also makes the collection if it is missing, which not every transaction may do. */
  async #isCapped(name: CollectionName): Promise<boolean> {
    const { client, target } = this.#connection as Connection;
    const known = this.#cappedness.get(namespaceOf(name));
    if (known !== undefined) return known;
    const [listing] = await listCollections(client, name.database, name.collection);
    if (!listing) await target.createIfAbsent(name);
    const capped = listing !== undefined && isCapped(listing);
    this.#cappedness.set(namespaceOf(name), capped);
    return capped;
  }
}
