import type { Proposal } from '../../../storage/journal/proposal.js';
import type { KeyHash } from '../../../storage/journal/record.js';
import type { GuardedKey, Intent, PendingIntent, PendingIntents } from '../intents.js';

/**
 * The unapplied commits of this node that a write set builds on.
 *
 * Only intents that were proposed before the write set began can be built on, so an answer that was "no intent" stays
 * so. Otherwise two writers could share a unique key:
 *
 * 1. A finds no intent on the key, and asks another node who holds it.
 * 2. B proposes to move the key from its holder to a third document.
 * 3. A hears of the old holder, finds B's intent on it, and concludes that the key is free.
 * 4. A's commit depends on B's, so the guard does not take B's write of the key for a conflict.
 *
 * As it is, A does not see B's intent in step 3, and `isOvertaken` or the guard has it evaluated again.
 */
export class Dependencies {
  readonly #sequenceMax: number;
  /** They are kept, because once it is applied an intent is neither pending nor in the snapshot. */
  #read: Map<string, PendingIntent> | undefined;

  constructor(private readonly pending: PendingIntents) {
    this.#sequenceMax = pending.sequence;
  }

  /** The proposals that have been read from, each with the keys that were read. */
  get byProposal(): Map<Proposal, KeyHash[]> | undefined {
    if (!this.#read) return undefined;
    const keys = new Map<Proposal, KeyHash[]>();
    for (const { proposal, intent } of this.#read.values()) {
      if (!keys.get(proposal)?.push(intent.hash)) keys.set(proposal, [intent.hash]);
    }
    return keys;
  }

  /** The intent to build on, if there is one. From then on the write set depends on its commit. */
  read({ name, hash }: GuardedKey): PendingIntent | undefined {
    const known = this.#read?.get(name);
    if (known) return known;
    const pending = this.pending.get(hash);
    if (pending?.intent.name !== name || pending.sequence > this.#sequenceMax) return undefined;
    this.#read ??= new Map();
    this.#read.set(name, pending);
    return pending;
  }

  /** Whether another write of this node has proposed the key since, which would make this one void. */
  isOvertaken({ name, hash }: Intent): boolean {
    const pending = this.pending.get(hash);
    return pending?.intent.name === name && pending !== this.#read?.get(name);
  }
}
