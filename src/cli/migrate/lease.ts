import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Collection, type MongoClient, ObjectId } from 'mongodb';
import { Failure, SERVER_CODE, serverCodeOf } from '../failure.js';
import { STATE_DATABASE } from '../mirror/catalog.js';

const RENEW_MS = 1000;
/** A holder that is silent for this long was killed, and the target has had time to finish the last of its writes. */
const LAPSE_MS = 3000;
const POLL_MS = 100;

interface LeaseDocument {
  _id: string;
  owner: ObjectId;
  /** For a person who looks for the process. */
  process: string;
  /** By the target's clock, so that no two machines' clocks are compared. */
  renewedAt: Date;
}

/** Keeps two processes from running one migration, where the slower could write an old version over a newer one. */
export class Lease {
  readonly #leases: Collection<LeaseDocument>;
  readonly #owner = new ObjectId();
  readonly #loss = new AbortController();
  #renewal: NodeJS.Timeout | undefined;

  constructor(
    target: MongoClient,
    private readonly migration: string,
  ) {
    this.#leases = target.db(STATE_DATABASE).collection('migrationLeases');
  }

  /** Aborts if another process has taken over. */
  get lost(): AbortSignal {
    return this.#loss.signal;
  }

  /** Waits out a holder that was killed, and refuses if the holder is alive. */
  async acquire(signal: AbortSignal): Promise<void> {
    const renewals = new Set<number>();
    while (!(await this.#takeIfLapsed())) {
      const holder = await this.#leases.findOne({ _id: this.migration });
      // A holder that has just died may still have one renewal on its way, so only a second shows that it is alive.
      if (holder && renewals.add(holder.renewedAt.getTime()).size > 2) {
        throw new Failure('failed', `This migration is being run by ${holder.process}.`, 'Stop that one first.');
      }
      await sleep(POLL_MS);
      signal.throwIfAborted();
    }
    // An outage is met, and reported, by the migration's own work.
    this.#renewal = setInterval(() => this.renew().catch(() => {}), RENEW_MS).unref();
  }

  /** Throws if the lease is lost. */
  async renew(): Promise<void> {
    const mine = { _id: this.migration, owner: this.#owner };
    const { matchedCount } = await this.#leases.updateOne(mine, [{ $set: { renewedAt: '$$NOW' } }]);
    if (matchedCount === 0) this.#loss.abort(new Failure('failed', 'Another process has taken this migration over.'));
    this.lost.throwIfAborted();
  }

  /** Lets the next run begin at once. Call it only when no write is under way. */
  async release(): Promise<void> {
    clearInterval(this.#renewal);
    await this.#leases.deleteOne({ _id: this.migration, owner: this.#owner });
  }

  async #takeIfLapsed(): Promise<boolean> {
    const holder = { owner: this.#owner, process: { $literal: `process ${process.pid} on ${hostname()}` } };
    const take = [{ $set: { ...holder, renewedAt: '$$NOW' } }];
    const hasLapsed = { $expr: { $lt: ['$renewedAt', { $subtract: ['$$NOW', LAPSE_MS] }] } };
    // A new lease begins as one that lapsed long ago.
    await this.#leases
      .updateOne({ _id: this.migration }, { $setOnInsert: { renewedAt: new Date(0) } }, { upsert: true })
      .catch((error) => {
        if (serverCodeOf(error) !== SERVER_CODE.DuplicateKey) throw error;
      });
    return (await this.#leases.updateOne({ _id: this.migration, ...hasLapsed }, take)).matchedCount > 0;
  }
}
