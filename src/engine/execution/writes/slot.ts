import type { Doc } from '../../base/bson/document.js';
import type { Key } from '../../base/bson/key.js';
import { ChurningMap } from '../../base/structures/churning-map.js';
import type { KeyHash } from '../../storage/journal/record.js';
import type { Proposal } from '../../storage/journal/writer.js';
import type { Collection, Index } from '../../storage/state/collection.js';
import { UNSTORED } from '../../storage/store/versioned-table.js';

/** What one writer at a time may change: a document, or a key of a unique index. */
export interface Slot {
  readonly name: string;
  readonly hash: KeyHash;
  readonly collection: Collection;
  readonly index: Index | undefined;
  readonly key: Key;
  /** The document, or the `_id` key of the document that holds the index key. */
  readonly value: Doc | Key | undefined;
}

/** A collection that a transaction is creating has no space yet. */
export function slotName(collection: Collection, index: Index | undefined, key: Key): string {
  const { space } = index ?? collection;
  return space === UNSTORED ? `${collection.namespace}\0${index?.definition.name ?? ''}\0${key}` : `${space}\0${key}`;
}

/** 52 bits from two multiplicative hashes. Stored in records. A collision can only make work run again. */
export function hashSlot(name: string): KeyHash {
  let high = 0x811c9dc5;
  let low = 0x9e3779b9;
  for (let at = 0; at < name.length; at++) {
    const unit = name.charCodeAt(at);
    high = Math.imul(high ^ unit, 0x01000193);
    low = Math.imul(low ^ unit, 0x85ebca6b);
    low ^= low >>> 15;
  }
  return (high >>> 12) * 2 ** 32 + (low >>> 0);
}

export interface PendingSlot {
  readonly slot: Slot;
  readonly proposal: Proposal;
}

/**
 * What this node has proposed and not yet seen applied. A write to a hot document builds on the one before it,
 * so that many share a record.
 */
export class PendingSlots {
  readonly #pending = new ChurningMap<KeyHash, PendingSlot>();

  get(hash: KeyHash): PendingSlot | undefined {
    const pending = this.#pending.get(hash);
    return pending?.proposal.verdict === undefined ? pending : undefined;
  }

  add(slots: readonly Slot[], proposal: Proposal): void {
    for (const slot of slots) this.#pending.set(slot.hash, { slot, proposal });
    const remove = () => {
      for (const { hash } of slots) if (this.#pending.get(hash)?.proposal === proposal) this.#pending.delete(hash);
    };
    proposal.promise.then(remove, remove);
  }
}

/** Thrown through an evaluation that must start over once the promise settles. It is no error, and costs no trace. */
export class Redo {
  constructor(readonly after: Promise<unknown> = Promise.resolve()) {}
}
