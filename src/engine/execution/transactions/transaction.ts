import assert from 'node:assert';
import { CommandError } from '../../base/errors.js';
import { TRANSACTION_BYTES_MAX } from '../../base/limits.js';
import { MEMORY, SMALL_BYTES_MAX } from '../../base/memory.js';
import type { Namespace } from '../../base/namespace.js';
import type { Origin } from '../../base/origin.js';
import { Reservation } from '../../base/structures/memory-pool.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import type { Operation } from '../../base/time/operation.js';
import type { Progress, WriteId } from '../../storage/journal/record.js';
import { UNSTORED } from '../../storage/store/tables/versioned-table.js';
import type { Reader } from '../reads/reader.js';
import { creationOf } from '../schema/collections.js';
import type { Owner } from '../writes/commit/lock-table.js';
import { ownerOf } from '../writes/commit/locks.js';
import type { WriteServices } from '../writes/commit/services.js';
import { Evaluation } from '../writes/evaluate/evaluation.js';
import { Overlay } from '../writes/evaluate/overlay.js';
import { View } from '../writes/evaluate/view.js';
import { WriteSet } from '../writes/evaluate/write-set.js';
import { Fetcher } from '../writes/fetch/fetcher.js';
import type { GuardedKey } from '../writes/intents.js';
import { totalOf, type WriteRequest, type WriteResult } from '../writes/request.js';
import { Committer, type Riders } from './committer.js';
import { checkCollections, checkKeys, noSuchTransaction, writeConflict } from './conflicts.js';

/** Long enough for a driver that has lost one connection to go on with its transaction through another. */
const DESERTED_MS_MAX = 2000;
/** Keys are locked this many at a time, which keeps a message small and the thread free. */
const LOCKED_KEYS_MAX = 5000;

/**
 * Reads one snapshot, keeps its changes on this node, and becomes one commit in the journal. Until then the
 * journal knows nothing of it, so it shows and delays nothing, and there is no half-committed state to recover.
 */
export class Transaction {
  /** `committing` lasts for as long as the fate of the commit is unknown. */
  state: 'open' | 'committing' | 'committed' | 'aborted' = 'open';
  readonly riders: Riders = new Map();
  /** The origin of its first statement, or of the first that has a comment. */
  origin: Origin | undefined;
  readonly #owner: Owner;
  readonly #held = new Reservation(MEMORY.transactions);
  #writeSet: WriteSet | undefined;
  /** The connection of its latest statement, and since when that has been known to be closed. */
  #client: { readonly isClosed: boolean } | undefined;
  #desertedMs: number | undefined;
  /** The last of the statements that have not ended. */
  #writing: Promise<WriteResult> | undefined;
  #committer: Committer | undefined;
  #committing: Promise<ClusterTime> | undefined;

  constructor(
    private readonly services: WriteServices,
    readonly id: WriteId,
    snapshot: ClusterTime,
    readonly startedMs: number,
  ) {
    this.#owner = ownerOf(id);
    this.#writeSet = new WriteSet(new View(services.core, snapshot));
  }

  /** Throws unless it is open. */
  get writeSet(): WriteSet {
    this.checkOpen();
    return this.#writeSet as WriteSet;
  }

  /** What its queries read. */
  get reader(): Reader {
    return new Overlay(this.services.core, this.writeSet);
  }

  checkOpen(): void {
    if (this.state === 'open') return;
    if (this.state === 'aborted') throw noSuchTransaction(this.id, 'has been aborted');
    throw new CommandError(
      'TransactionCommitted',
      `Transaction with { txnNumber: ${this.id.txnNumber} } has been committed`,
    );
  }

  hearFrom(client: { readonly isClosed: boolean }): this {
    this.#client = client;
    this.#desertedMs = undefined;
    return this;
  }

  /** Otherwise a program that crashed would wait out the lifetime of its own transaction when it starts again. */
  abortIfDeserted(): void {
    if (this.state !== 'open' || !this.#client?.isClosed) return;
    const nowMs = this.services.core.clock.monotonicMs();
    this.#desertedMs ??= nowMs;
    if (nowMs - this.#desertedMs >= DESERTED_MS_MAX) void this.abort();
  }

  /** A write error aborts the transaction. After an exception the caller does. */
  write(request: WriteRequest, operation: Operation): Promise<WriteResult> {
    const start = () => this.#write(request, operation);
    // Programs do send several statements of one transaction at once. Each must see all of the one before.
    const writing = (
      this.#writing?.then(start, () => Promise.reject(noSuchTransaction(this.id, 'has been aborted'))) ?? start()
    ).finally(() => {
      if (this.#writing === writing) this.#writing = undefined;
    });
    this.#writing = writing;
    return writing;
  }

  /** May be called again, also after a failure that left the outcome unknown. */
  commit(): Promise<ClusterTime> {
    if (this.#writing) return this.#writing.then(() => this.commit());
    if (this.state === 'aborted') return Promise.reject(noSuchTransaction(this.id, 'has been aborted'));
    if (this.state === 'open') this.state = 'committing';
    this.#committing ??= this.#commit().catch((error) => {
      this.#committing = undefined;
      throw error;
    });
    return this.#committing;
  }

  async abort(): Promise<void> {
    if (this.state === 'committed' || this.state === 'aborted') return;
    this.#end('aborted');
    await this.services.locks.release(this.#owner);
  }

  async #write(request: WriteRequest, operation: Operation): Promise<WriteResult> {
    const { writeSet } = this;
    const firstNewKey = writeSet.keys.length;
    const progress = await this.#evaluate(request, operation);
    if (progress.errors) await this.abort();
    else {
      for (let at = firstNewKey; at < writeSet.keys.length; at += LOCKED_KEYS_MAX) {
        if (at > firstNewKey) await operation.pause();
        await this.#lock(writeSet.keys.slice(at, at + LOCKED_KEYS_MAX), operation);
      }
    }
    return totalOf([progress], writeSet.view.time);
  }

  async #evaluate(request: WriteRequest, operation: Operation): Promise<Progress> {
    const { core } = this.services;
    const { writeSet } = this;
    const evaluation = new Evaluation(core, {
      request,
      operation,
      writeSet,
      isInTransaction: true,
      changesMax: Number.POSITIVE_INFINITY,
      bytesMax: Number.POSITIVE_INFINITY,
      start: { next: 0 },
      searched: undefined,
    });
    const fetcher = new Fetcher(core, operation);
    try {
      for (let need = evaluation.advance(); need; need = evaluation.advance()) {
        assert(need.need !== 'verdict', 'a transaction builds on no unapplied commit');
        this.#checkSize(writeSet);
        if (need.need === 'collection') this.#create(need.namespace, evaluation);
        else await fetcher.provide(evaluation, need);
        this.checkOpen();
      }
    } finally {
      fetcher.endSearches();
      writeSet.view.fetchedDocuments = undefined;
    }
    this.#checkSize(writeSet);
    return evaluation.progress;
  }

  #create(namespace: Namespace, evaluation: Evaluation): void {
    try {
      evaluation.writeSet.define(creationOf(this.services.core, namespace, undefined));
    } catch (error) {
      evaluation.fail(error);
    }
  }

  /** Throws a WriteConflict if another write has one of the keys, or has changed it since the snapshot. */
  async #lock(keys: readonly GuardedKey[], operation: Operation): Promise<void> {
    const { core, locks } = this.services;
    const { time } = this.writeSet.view;
    const isLocked = locks.areAnyElsewhere(keys)
      ? await operation.wait(locks.tryLock(this.#owner, keys, time))
      : locks.tryLockOwn(this.#owner, keys);
    await checkKeys(core, keys, time, operation);
    this.checkOpen();
    // As in MongoDB, two that create one collection find out about each other only at the commit.
    const stored = keys.map(({ collection }) => collection).filter(({ space }) => space !== UNSTORED);
    checkCollections(core, new Set(stored.map(({ namespace }) => namespace)), time);
    if (!isLocked) throw writeConflict();
  }

  async #commit(): Promise<ClusterTime> {
    this.origin ??= this.services.core.origins.next('commitTransaction');
    this.#committer ??= new Committer(this.services, this.id, this.#writeSet as WriteSet, this.riders, this.origin);
    const outcome = await this.#committer.run();
    if (typeof outcome === 'number') {
      this.#end('committed');
      return outcome;
    }
    await this.abort();
    throw outcome.error;
  }

  #checkSize({ bytes, heldBytes }: WriteSet): void {
    if (bytes > TRANSACTION_BYTES_MAX) {
      throw new CommandError(
        'TransactionTooLarge',
        `The transaction was aborted: its documents, update descriptions and images exceed ${TRANSACTION_BYTES_MAX} bytes`,
      );
    }
    if (heldBytes <= SMALL_BYTES_MAX || this.state !== 'open') return;
    if (heldBytes >= this.#held.pool.bytesMax) {
      throw new CommandError(
        'TransactionTooLarge',
        `The transaction was aborted: it needs more than the ${this.#held.pool.bytesMax} bytes that this node has for all transactions`,
      );
    }
    this.#held.set(heldBytes);
    if (!this.#held.pool.isFull) return;
    // As in MongoDB when its cache is under pressure: drivers run the transaction again.
    throw new CommandError(
      'WriteConflict',
      `The transaction was aborted: this node's open transactions hold ${this.#held.pool.bytesMax} bytes, which is the limit`,
    );
  }

  #end(state: 'committed' | 'aborted'): void {
    this.state = state;
    this.#writeSet = this.#committer = undefined;
    this.#held.release();
  }
}
