import { CHUNK_BYTES_MAX, CHUNK_CHANGES_MAX, CHUNK_MS_MAX } from '../../base/limits.js';
import { MEMORY, SMALL_BYTES_MAX } from '../../base/memory.js';
import type { Namespace } from '../../base/namespace.js';
import { Reservation } from '../../base/structures/memory-pool.js';
import type { Operation } from '../../base/time/operation.js';
import type { Admission } from '../../cluster/admission.js';
import type { Core } from '../../cluster/core.js';
import { isTooOld } from '../../cluster/holders.js';
import { isApplied, type Progress } from '../../storage/journal/record.js';
import { transactionTooOld } from '../../storage/state/sessions.js';
import { createCollection } from '../schema/collections.js';
import { Draft } from './draft.js';
import { evictOverflow } from './eviction.js';
import type { Locks } from './locks.js';
import { totalOf, type WriteRequest, type WriteResult } from './request.js';
import { type PendingSlots, Redo } from './slot.js';
import { StatementRunner, type WritePolicy } from './statements.js';

/** What this node's writes and transactions share. */
export interface WriteServices {
  readonly core: Core;
  readonly pending: PendingSlots;
  readonly locks: Locks;
  readonly admission: Admission;
}

class WaitForRoom extends Redo {}

/**
 * A write command outside a transaction, evaluated on this node. It commits in chunks that carry its progress,
 * and a chunk that turns out void is evaluated again, unseen by the client.
 */
export class PlainWrite implements WritePolicy {
  readonly commitsInChunks = true;
  readonly #runner: StatementRunner;
  #steps: readonly Progress[] = [];
  #time = 0;
  #changesMax = CHUNK_CHANGES_MAX;
  #isFresh = false;
  /** When the present draft was first found to hold a change. */
  #filledSinceMs: number | undefined;
  /** Held from a large step's proposal to its verdict, or taken for it while it waits to run again. */
  #room: Reservation | undefined;

  constructor(
    private readonly services: WriteServices,
    private readonly request: WriteRequest,
    private readonly operation: Operation,
  ) {
    this.#runner = new StatementRunner(services.core, request, this, operation);
  }

  async run(): Promise<WriteResult> {
    for (this.#recall(); (this.#steps.at(-1)?.next ?? 0) < this.request.statements.length; this.#recall()) {
      try {
        await this.#step();
      } catch (signal) {
        await this.#prepareRedo(signal);
      }
    }
    this.#room?.release();
    return totalOf(this.#steps, this.#time);
  }

  isFull({ effects, bytes }: Draft): boolean {
    const nowMs = this.services.core.clock.monotonicMs();
    this.#filledSinceMs ??= nowMs;
    return effects.length >= this.#changesMax || bytes >= CHUNK_BYTES_MAX || nowMs - this.#filledSinceMs > CHUNK_MS_MAX;
  }

  requireFreshness(): void {
    if (this.#isFresh) return;
    this.#isFresh = true;
    throw new Redo(this.services.core.barrier());
  }

  createCollection(namespace: Namespace): never {
    throw new Redo(createCollection(this.services.core, namespace, undefined));
  }

  async #prepareRedo(signal: unknown): Promise<void> {
    // Room is not kept through any other wait, such as for a transaction's lock.
    if (!(signal instanceof WaitForRoom)) this.#room?.release();
    if (!(signal instanceof Redo)) throw signal;
    try {
      await this.operation.wait(signal.after);
      // Writes that wake together go on one at a time, so that each builds on the one before.
      await this.services.core.clock.turn();
      await this.operation.pause();
    } catch (error) {
      this.#room?.release();
      throw error;
    }
  }

  /** A short command can make a large commit. While the journal is behind, it waits without holding its draft. */
  #claimRoom(bytes: number): void {
    this.#room ??= new Reservation(MEMORY.commits);
    const turn = this.#room.bytes === 0 && this.#room.request(bytes);
    if (turn) throw new WaitForRoom(turn);
  }

  /** Takes up what any attempt of this write, on any node, has committed. */
  #recall(): void {
    const { id } = this.request;
    const record = id && this.services.core.state.sessions.find(id);
    if (!record || record.outcomes.length < this.#steps.length) return;
    if (typeof record.outcomes[0] === 'string') throw transactionTooOld(id.txnNumber, id.txnNumber);
    this.#steps = record.outcomes.slice() as Progress[];
    this.#time = record.time;
  }

  async #step(): Promise<void> {
    const { core, pending, locks, admission } = this.services;
    const { id } = this.request;
    this.#filledSinceMs = undefined;
    const draft = new Draft(core, core.replica.time, pending);
    let outcome: Progress;
    try {
      outcome = await this.#runner.fill(draft, this.#steps.at(-1));
    } catch (error) {
      // A replica that has just taken over, or restarted, lacks versions that are not old at all.
      throw isTooOld(error) && draft.time >= core.replica.snapshotFloor ? new Redo() : error;
    }
    const { bases } = draft;

    // A write with an id may have another attempt on its way, which must not act once this one has answered. So
    // its steps are recorded even if they change nothing.
    if (draft.effects.length === 0 && !id) {
      // The answer stands only if what it was read from does.
      const verdicts =
        bases && (await this.operation.wait(Promise.all([...bases.keys()].map(({ promise }) => promise))));
      if (verdicts && !verdicts.every(isApplied)) throw new Redo();
      this.#accept(outcome, core.replica.time);
      return;
    }

    const slots = [...draft.slots.values()];
    const admitted = locks.admit(slots);
    if (admitted) this.#room?.release();
    if ((admitted && (await this.operation.wait(admitted))) || draft.isOvertaken) throw new Redo();
    if (draft.bytes > SMALL_BYTES_MAX) this.#claimRoom(draft.bytes);
    admission.admit(draft.bytes, draft.effects[0]?.kind === 'delete');
    const step = id && { session: id.session, txnNumber: id.txnNumber, number: this.#steps.length, outcome };
    const proposal = core.writer.commit(draft.toCommit(step), draft.time, bases);
    pending.add(slots, proposal);
    const verdict = await this.operation.finish(proposal.promise);
    this.#room?.release();
    if (!isApplied(verdict)) {
      // A smaller chunk is less likely to lose its race again.
      this.#changesMax = Math.max(1, draft.effects.length >> 1);
      throw new Redo();
    }
    this.#changesMax = Math.min(2 * this.#changesMax, CHUNK_CHANGES_MAX);
    this.#accept(outcome, verdict);
    for (const collection of this.#runner.grownCapped.splice(0)) {
      await this.operation.wait(evictOverflow(core, collection.namespace));
    }
  }

  #accept(outcome: Progress, time: number): void {
    this.#steps = [...this.#steps, outcome];
    this.#time = time;
  }
}
