import type { Doc } from '../../base/bson/document.js';
import type { Key } from '../../base/bson/key.js';
import { ChurningMap } from '../../base/structures/churning-map.js';
import { hashKey } from '../../storage/journal/key-hash.js';
import type { Proposal } from '../../storage/journal/proposal.js';
import type { KeyHash } from '../../storage/journal/record.js';
import type { Collection, Index } from '../../storage/state/collection.js';
import { UNSTORED } from '../../storage/store/tables/versioned-table.js';

/** What one writer at a time may change: a document, or a key of a unique index. */
export interface GuardedKey {
  /** Tells it from every other in the cluster. Locks and guards go by its hash. */
  readonly name: string;
  readonly hash: KeyHash;
  readonly collection: Collection;
  /** The unique index that the key is of, or nothing if it is a document's key. */
  readonly index: Index | undefined;
  readonly key: Key;
}

/** A write of one guarded key that has not been applied yet. */
export interface Intent extends GuardedKey {
  /** For a document: what it becomes, or nothing if it is deleted. */
  readonly document: Doc | undefined;
  /** For a key of an index: the documents to which this commit gives it. */
  readonly takers: readonly Key[];
  /** How many changes of its commit come before the first that writes the key. */
  readonly place: number;
}

export function guardedKey(collection: Collection, index: Index | undefined, key: Key): GuardedKey {
  const { space } = index ?? collection;
  // A collection that a transaction is creating has no space yet.
  const name =
    space === UNSTORED ? `${collection.namespace}\0${index?.definition.name ?? ''}\0${key}` : `${space}\0${key}`;
  return { name, hash: hashKey(name), collection, index, key };
}

export interface PendingIntent {
  readonly intent: Intent;
  readonly proposal: Proposal;
  /** The place of its proposal among all of this node's. */
  readonly sequence: number;
}

/**
 * The latest intent on each key that this node has proposed and not yet seen applied. A write to a hot document builds
 * on the one before it, so that many share a record.
 */
export class PendingIntents {
  /** The number of the latest proposal. */
  sequence = 0;
  readonly #pending = new ChurningMap<KeyHash, PendingIntent>();

  get(hash: KeyHash): PendingIntent | undefined {
    const pending = this.#pending.get(hash);
    return pending?.proposal.verdict === undefined ? pending : undefined;
  }

  add(intents: ReadonlyMap<string, Intent>, proposal: Proposal): void {
    const sequence = ++this.sequence;
    for (const intent of intents.values()) this.#pending.set(intent.hash, { intent, proposal, sequence });
    const remove = () => {
      for (const { hash } of intents.values())
        if (this.#pending.get(hash)?.proposal === proposal) this.#pending.delete(hash);
    };
    proposal.promise.then(remove, remove);
  }
}
