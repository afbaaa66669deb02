import { CommandError } from '../../base/errors.js';
import { TRANSACTION_BYTES_MAX } from '../../base/limits.js';
import { MEMORY, SMALL_BYTES_MAX } from '../../base/memory.js';
import type { Namespace } from '../../base/namespace.js';
import { Reservation } from '../../base/structures/memory-pool.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import type { Operation } from '../../base/time/operation.js';
import { type Commit, type Effect, isApplied, type KeyHash, type WriteId } from '../../storage/journal/record.js';
import { creationOf } from '../schema/collections.js';
import { Draft } from '../writes/draft.js';
import { type Owner, ownerOf } from '../writes/locks.js';
import type { WriteServices } from '../writes/plain-write.js';
import { totalOf, type WriteRequest, type WriteResult } from '../writes/request.js';
import type { Slot } from '../writes/slot.js';
import { StatementRunner } from '../writes/statements.js';
import { checkAtReplicas, checkUnchanged, isRecent, writeConflict } from './conflicts.js';

/** Long enough for a driver that has lost one connection to go on with its transaction through another. */
const DESERTED_MS_MAX = 2000;

export const noSuchTransaction = ({ txnNumber }: WriteId, reason: string): CommandError =>
  new CommandError('NoSuchTransaction', `Transaction with { txnNumber: ${txnNumber} } ${reason}`);

/**
 * Reads one snapshot, keeps its changes on this node, and becomes one commit in the journal. Until then the
 * journal knows nothing of it, so it shows and delays nothing, and there is no half-committed state to recover.
 */
export class Transaction {
  /** `committing` lasts for as long as the fate of the commit is unknown. */
  state: 'open' | 'committing' | 'committed' | 'aborted' = 'open';
  /** What commits with it besides documents, by the key that each writes. One that no longer holds throws. */
  readonly riders = new Map<KeyHash, () => Effect>();
  readonly #owner: Owner;
  readonly #held = new Reservation(MEMORY.transactions);
  #draft: Draft | undefined;
  /** The connection of its latest statement, and since when that has been known to be closed. */
  #client: { readonly isClosed: boolean } | undefined;
  #desertedMs: number | undefined;
  #unlocked: Slot[] = [];
  /** None of the keys that it has written changed between its snapshot and this time. */
  #checkedAt: ClusterTime;
  #wasProposed = false;
  #committing: Promise<ClusterTime> | undefined;

  constructor(
    private readonly services: WriteServices,
    readonly id: WriteId,
    snapshot: ClusterTime,
    readonly startedMs: number,
  ) {
    this.#owner = ownerOf(id);
    this.#checkedAt = snapshot;
    this.#draft = new Draft(services.core, snapshot);
    this.#draft.onSlot = (slot) => this.#unlocked.push(slot);
  }

  /** What its reads go through. Throws unless it is open. */
  get draft(): Draft {
    this.checkOpen();
    return this.#draft as Draft;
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

  /** After an exception or a write error the caller aborts. */
  async write(request: WriteRequest, operation: Operation): Promise<WriteResult> {
    const { core, locks } = this.services;
    const { draft } = this;
    const policy = {
      commitsInChunks: false,
      isFull: () => this.#checkSize(draft),
      requireFreshness: () => {},
      createCollection: (namespace: Namespace) => draft.define(creationOf(core, namespace, undefined)),
    };
    const progress = await new StatementRunner(
      core,
      request.ordered ? request : { ...request, ordered: true },
      policy,
      operation,
    ).fill(draft, undefined);
    this.#checkSize(draft);
    const slots = this.#unlocked.splice(0);
    if (slots.length > 0 && !progress.errors) {
      const locking = this.state === 'open' && locks.acquire(this.#owner, slots, draft.time);
      const isLocked = typeof locking === 'boolean' ? locking : await operation.wait(locking);
      const since = isRecent(core, draft.time)
        ? draft.time
        : await operation.wait(checkAtReplicas(core, slots, draft.time));
      checkUnchanged(core, this.draft, slots, [request.namespace], since);
      if (!isLocked) throw writeConflict();
    }
    return totalOf([progress], draft.time);
  }

  /** May be called again, also after a failure that left the outcome unknown. */
  commit(): Promise<ClusterTime> {
    if (this.state === 'aborted') return Promise.reject(noSuchTransaction(this.id, 'has been aborted'));
    if (this.state === 'open') this.state = 'committing';
    this.#committing ??= this.#commit(this.#draft as Draft).catch((error) => {
      this.#committing = undefined;
      throw error;
    });
    return this.#committing;
  }

  async abort(): Promise<void> {
    if (this.state === 'committed' || this.state === 'aborted') return;
    this.state = 'aborted';
    this.#draft = undefined;
    this.#held.release();
    await this.services.locks.abandon(this.#owner);
  }

  async #commit(draft: Draft): Promise<ClusterTime> {
    const { core, admission } = this.services;
    const written = draft.toCommit({
      session: this.id.session,
      txnNumber: this.id.txnNumber,
      number: 0,
      outcome: 'committed',
    });
    let commit = written;
    const slots = [...draft.slots.values()];
    const namespaces = written.versions.map(([namespace]) => namespace);
    const catchUp = async () => {
      this.#checkedAt = await checkAtReplicas(core, slots, this.#checkedAt);
    };
    const recheck = () => {
      commit = this.#withRiders(written);
      checkUnchanged(core, draft, slots, namespaces, this.#checkedAt);
      this.#checkedAt = core.replica.time;
      return this.#checkedAt;
    };
    // An earlier attempt may still be in flight. What makes this one give up makes that one void.
    while (commit.effects.length + this.riders.size > 0) {
      core.checkServing();
      const record = core.state.sessions.find(this.id);
      if (record?.outcomes[0] === 'committed') return this.#finish(record.time);
      let checkedAt: ClusterTime;
      try {
        if (record) throw noSuchTransaction(this.id, 'has been aborted');
        if (!isRecent(core, this.#checkedAt)) {
          await catchUp();
          continue;
        }
        checkedAt = recheck();
        if (!this.#wasProposed) admission.admit(draft.bytes, false);
      } catch (error) {
        await this.abort();
        throw error;
      }
      this.#wasProposed = true;
      const verdict = await core.writer.commit(commit, checkedAt, undefined, () => catchUp().then(recheck)).promise;
      if (isApplied(verdict)) return this.#finish(verdict);
    }
    return this.#finish(core.replica.time);
  }

  #checkSize({ bytes }: Draft): false {
    if (bytes > TRANSACTION_BYTES_MAX) {
      throw new CommandError(
        'TransactionTooLarge',
        `The transaction was aborted: its documents, update descriptions and images exceed ${TRANSACTION_BYTES_MAX} bytes`,
      );
    }
    if (bytes <= SMALL_BYTES_MAX || this.state !== 'open') return false;
    this.#held.set(bytes);
    if (!this.#held.pool.isFull) return false;
    // As in MongoDB when its cache is under pressure: drivers run the transaction again.
    throw new CommandError(
      'WriteConflict',
      `The transaction was aborted: this node's open transactions hold ${this.#held.pool.bytesMax} bytes, which is the limit`,
    );
  }

  #withRiders(commit: Commit): Commit {
    const { riders } = this;
    if (riders.size === 0) return commit;
    const effects = [...riders.values()].map((effect) => effect());
    return { ...commit, keys: [...commit.keys, ...riders.keys()], effects: [...commit.effects, ...effects] };
  }

  #finish(time: ClusterTime): ClusterTime {
    this.state = 'committed';
    this.#draft = undefined;
    this.#held.release();
    return time;
  }
}
