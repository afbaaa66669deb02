import assert from 'node:assert';
import { randomBytes } from 'node:crypto';
import type { Doc } from '../../../base/bson/document.js';
import { CommandError } from '../../../base/errors.js';
import {
  CHUNK_BYTES_MAX,
  CHUNK_CHANGES_MAX,
  TRANSACTION_BYTES_MAX,
  TRANSACTION_LIFETIME_MS,
} from '../../../base/limits.js';
import { MEMORY } from '../../../base/memory.js';
import type { Origin } from '../../../base/origin.js';
import { Reservation } from '../../../base/structures/memory-pool.js';
import type { Operation } from '../../../base/time/operation.js';
import { isTooOld } from '../../../cluster/replica-read.js';
import { Committer } from '../../../execution/transactions/committer.js';
import { writeConflict } from '../../../execution/transactions/conflicts.js';
import type { WriteServices } from '../../../execution/writes/commit/services.js';
import type { Change } from '../../../execution/writes/evaluate/change.js';
import { validate } from '../../../execution/writes/evaluate/validation.js';
import { NOT_FETCHED, View } from '../../../execution/writes/evaluate/view.js';
import { WriteSet } from '../../../execution/writes/evaluate/write-set.js';
import { Fetcher } from '../../../execution/writes/fetch/fetcher.js';
import { guardedKey } from '../../../execution/writes/intents.js';
import { diff } from '../../../query/update/diff.js';
import type { Collection } from '../../../storage/state/collection.js';
import { AS_BEFORE, type Outcome, PUT_BACK, type Step, type Subject, type Worksheet } from './worksheet.js';

export const CHANGED_SINCE: Outcome = 'it has been changed since';
export const COLLECTION_GONE: Outcome = 'its collection has been dropped';

/** Each lost race takes a document out of the undo, so a transaction that keeps losing is among very busy documents. */
const ATTEMPTS_MAX = 20;

export const areSame = (a: Doc | undefined, b: Doc | undefined): boolean =>
  a && b ? a.toBytes().equals(b.toBytes()) : a === b;

export interface Reversal {
  readonly worksheet: Worksheet;
  readonly origin: Origin;
  readonly operation: Operation;
  /** Whether to try for one transaction. Otherwise each is small, and so seldom meets another write. */
  readonly fitsTransaction: boolean;
  /** The present collection of a document, if the client may write it. Undefined if it has been dropped. */
  collectionOf(subject: Subject): Collection | undefined;
  isAbandoned(): boolean;
}

/** One transaction in the making. */
interface Batch {
  readonly writeSet: WriteSet;
  readonly outcomes: Map<Subject['id'], Outcome>;
  /** The last step that it has dealt with. */
  through: number;
  isLast: boolean;
}

/**
 * Takes an operation's steps back, latest first. That passes only through states that the collections have been in, so
 * unique keys that the operation moved about never collide. A step is taken back only from the very bytes that it left.
 */
export class Reverter {
  commitCount = 0;
  readonly #fetcher: Fetcher;
  readonly #held = new Reservation(MEMORY.transactions);
  readonly #session = randomBytes(16).toString('hex');
  #txnNumber = 0;

  constructor(
    private readonly services: WriteServices,
    private readonly reversal: Reversal,
  ) {
    this.#fetcher = new Fetcher(services.core, reversal.operation);
  }

  async run(): Promise<void> {
    const { operation, worksheet } = this.reversal;
    try {
      for (let batch: Batch | undefined; !batch?.isLast; ) {
        if (this.reversal.isAbandoned()) operation.kill();
        batch = await this.#commitBatch(batch?.through ?? Number.MAX_SAFE_INTEGER);
        for (const [id, outcome] of batch.outcomes) {
          worksheet.setOutcome(id, outcome);
          if (operation.mustPause) await operation.yield();
        }
      }
    } finally {
      this.#held.release();
    }
  }

  async #commitBatch(before: number): Promise<Batch> {
    for (let attempt = 1; ; attempt++) {
      try {
        const batch = await this.#fill(before);
        const id = { session: this.#session, txnNumber: ++this.#txnNumber };
        const outcome = await new Committer(this.services, id, batch.writeSet, new Map(), this.reversal.origin).run();
        if (typeof outcome !== 'number') throw outcome.error;
        this.commitCount += Number(batch.writeSet.effects.length > 0);
        return batch;
      } catch (error) {
        const hasLostRace = isTooOld(error) || (error instanceof CommandError && error.is('WriteConflict'));
        if (!hasLostRace || attempt === ATTEMPTS_MAX) throw error;
      }
    }
  }

  async #fill(before: number): Promise<Batch> {
    const { core } = this.services;
    const { worksheet, operation } = this.reversal;
    await operation.yield();
    const writeSet = new WriteSet(new View(core, core.replica.time));
    const batch: Batch = { writeSet, outcomes: new Map(), through: before, isLast: false };
    const startedMs = core.clock.monotonicMs();
    for (let steps = worksheet.stepsBefore(before); steps.length > 0; steps = worksheet.stepsBefore(batch.through)) {
      for (const [at, step] of steps.entries()) {
        if (this.#isFull(batch, step, startedMs)) return batch;
        const hasWritten = batch.outcomes.get(step.subject.id) === PUT_BACK;
        const outcome = await this.#takeBack(batch, step, () => steps.slice(at));
        if (outcome) batch.outcomes.set(step.subject.id, outcome);
        if (hasWritten && outcome && outcome !== PUT_BACK) {
          // The document must not be left half way, so the batch is made again without it.
          worksheet.setOutcome(step.subject.id, outcome);
          return this.#fill(before);
        }
        batch.through = step.number;
        if (operation.mustPause) await operation.yield();
      }
    }
    batch.isLast = true;
    return batch;
  }

  #isFull({ writeSet, outcomes }: Batch, { before, after }: Step, startedMs: number): boolean {
    this.#held.set(writeSet.heldBytes);
    if (outcomes.size === 0) return false;
    if (!this.reversal.fitsTransaction) return outcomes.size >= CHUNK_CHANGES_MAX || writeSet.bytes >= CHUNK_BYTES_MAX;
    // A document, its description and its pre-image.
    const stepBytes = 2 * (before?.byteLength ?? 0) + (after?.byteLength ?? 0);
    const isOld = this.services.core.clock.monotonicMs() - startedMs > TRANSACTION_LIFETIME_MS;
    const isCrowding = this.#held.pool.isFull && writeSet.bytes >= CHUNK_BYTES_MAX;
    return writeSet.bytes + stepBytes > TRANSACTION_BYTES_MAX || isCrowding || isOld;
  }

  /** Returns the document's outcome, unless that is already known, or is left to an earlier step. */
  async #takeBack(
    { writeSet, outcomes }: Batch,
    step: Step,
    upcoming: () => readonly Step[],
  ): Promise<Outcome | undefined> {
    const { subject, original, after, before } = step;
    const known = outcomes.get(subject.id) ?? subject.outcome;
    if (known && known !== PUT_BACK) return undefined;
    writeSet.view.checkReadable();
    const collection = this.reversal.collectionOf(subject);
    if (!collection) return COLLECTION_GONE;
    if (writeSet.collection(collection.namespace) !== collection) throw writeConflict();

    const guarded = guardedKey(collection, undefined, subject.key);
    let present = writeSet.document(guarded);
    if (present === NOT_FETCHED) {
      const ids = upcoming().flatMap((next) =>
        next.subject.collection === subject.collection ? next.subject.key : [],
      );
      await this.#fetcher.read(writeSet.view, { need: 'documents', collection, ids });
      present = writeSet.document(guarded) as Doc | undefined;
    }
    // Even changes that cancel out are taken back, so that history shows the document as undone.
    if (!areSame(present, after)) {
      if (areSame(present, original)) return known ? undefined : AS_BEFORE;
      return step.isFirst ? CHANGED_SINCE : undefined;
    }
    const updated = present && before && diff(present, before);
    return this.#add(writeSet, {
      collection,
      id: subject.key,
      before: present,
      after: before,
      updated,
      returned: undefined,
    });
  }

  /** A validator or a unique index may refuse the old document today. */
  async #add(writeSet: WriteSet, change: Change): Promise<Outcome> {
    const { collection, before, after } = change;
    for (; ; writeSet.view.checkReadable()) {
      let obstacle: ReturnType<WriteSet['add']>;
      try {
        if (after) validate(collection, before, after, this.services.core);
        obstacle = writeSet.add(change);
      } catch (error) {
        if (!(error instanceof CommandError)) throw error;
        return error.message;
      }
      if (!obstacle || 'error' in obstacle) {
        writeSet.view.fetchedHolders = undefined;
        return obstacle ? obstacle.error.message : PUT_BACK;
      }
      assert(obstacle.need !== 'verdict', 'a transaction builds on no pending commit');
      if (obstacle.need === 'keys') await this.reversal.operation.run(obstacle.work);
      else await this.#fetcher.read(writeSet.view, obstacle);
    }
  }
}
