import type { Origin } from '../../base/origin.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import { Operation } from '../../base/time/operation.js';
import { encodeCommit, encodeInPieces } from '../../storage/journal/encoding.js';
import type { EncodedCommit } from '../../storage/journal/proposal.js';
import { type Commit, type Effect, isApplied, type KeyHash, type WriteId } from '../../storage/journal/record.js';
import type { WriteServices } from '../writes/commit/services.js';
import type { WriteSet } from '../writes/evaluate/write-set.js';
import { checkCollections, checkKeys, noSuchTransaction } from './conflicts.js';

/** What commits with a transaction besides documents, by the key that each writes. One that no longer holds throws. */
export type Riders = Map<KeyHash, () => Effect>;

/** The transaction has not committed and never will, for this reason. */
export interface Refusal {
  readonly error: unknown;
}

/** Takes a transaction's write set through the journal, as one commit. */
export class Committer {
  readonly #commit: Commit;
  readonly #operation: Operation;
  #pieces: readonly Buffer[] | undefined;
  /** None of its keys changed between the transaction's snapshot and this time. */
  #checkedAt: ClusterTime;
  #wasProposed = false;

  constructor(
    private readonly services: WriteServices,
    private readonly id: WriteId,
    private readonly writeSet: WriteSet,
    private readonly riders: Riders,
    origin: Origin,
  ) {
    const step = { session: id.session, txnNumber: id.txnNumber, number: 0, outcome: 'committed' } as const;
    this.#commit = writeSet.toCommit(step, origin);
    // It has no deadline and cannot be killed, since a client that gives up may ask again for the outcome.
    this.#operation = new Operation(services.core.scheduler);
    this.#checkedAt = writeSet.view.time;
  }

  /** Gives the commit's time, or why there will be none. If it rejects, the outcome is unknown, and it may be run again. */
  async run(): Promise<ClusterTime | Refusal> {
    const { core, admission } = this.services;
    if (this.#commit.effects.length + this.riders.size === 0) return core.replica.time;
    for (;;) {
      core.checkServing();
      let encoded: EncodedCommit;
      try {
        const outcome = this.#recordedOutcome();
        if (outcome) return outcome;
        if (!this.#wasProposed) admission.admit(this.writeSet.bytes, false);
        this.#pieces ??= await this.#operation.run(encodeInPieces(this.#commit));
        await this.#check();
        encoded = this.#withRiders(this.#pieces);
      } catch (error) {
        return this.#giveUp(error);
      }
      this.#wasProposed = true;
      const verdict = await core.writer.commitEncoded(encoded, this.#checkedAt, () => this.#check()).promise;
      if (isApplied(verdict)) return verdict;
    }
  }

  async #check(): Promise<ClusterTime> {
    const { core } = this.services;
    const { keys, view } = this.writeSet;
    const checkedAt = await checkKeys(core, keys, this.#checkedAt, this.#operation);
    const namespaces = this.#commit.versions.map(([namespace]) => namespace);
    checkCollections(core, namespaces, view.time);
    for (const rider of this.riders.values()) rider();
    this.#checkedAt = checkedAt;
    return checkedAt;
  }

  #withRiders(pieces: readonly Buffer[]): EncodedCommit {
    const commit = this.#commit;
    if (this.riders.size === 0) return { commit, pieces };
    const [keys, effects] = [[...this.riders.keys()], [...this.riders.values()].map((rider) => rider())];
    return {
      commit: { ...commit, keys: commit.keys.concat(keys), effects: commit.effects.concat(effects) },
      pieces: [...pieces, encodeCommit({ versions: [], keys, effects, step: undefined })],
    };
  }

  /**
   * An earlier attempt may still be on its way. A conflict with another write makes that attempt void too, but the write
   * that was met may be that very attempt, half applied. So the outcome is looked up again between two records.
   */
  async #giveUp(error: unknown): Promise<ClusterTime | Refusal> {
    if (!this.#wasProposed) return { error };
    const { core } = this.services;
    await core.betweenRecords(() => undefined);
    core.checkServing();
    return this.#recordedOutcome() ?? { error };
  }

  #recordedOutcome(): ClusterTime | Refusal | undefined {
    const record = this.services.core.state.sessions.find(this.id);
    if (!record) return undefined;
    return record.outcomes[0] === 'committed' ? record.time : { error: noSuchTransaction(this.id, 'has been aborted') };
  }
}
