import type { NodeId } from '../../../base/peers.js';
import { ChurningMap } from '../../../base/structures/churning-map.js';
import { Deferred } from '../../../base/structures/deferred.js';
import type { Scheduler } from '../../../base/time/scheduler.js';
import type { KeyHash } from '../../../storage/journal/record.js';

/** Names a transaction, or a plain write that has had to wait, to the leaders. */
export type Owner = string;

export interface LockRequest {
  readonly owner: Owner;
  /** The node that runs it. */
  readonly gateway: NodeId;
  readonly keys: readonly KeyHash[];
}

/** The keys of a large transaction are freed this many at a time. */
const RELEASE_KEYS_MAX = 10_000;

/** One owner's locks on this node. */
class Holder {
  /** The keys that the owner holds, and those that it is waiting for. */
  readonly keys: KeyHash[] = [];
  awaitedCount = 0;
  granted: Deferred | undefined;
  /** Whether it has been in another write's way. */
  isWanted = false;
  isReleased = false;

  constructor(readonly gateway: NodeId) {}
}

/**
 * The locks that this node keeps. A transaction never waits for one. A plain write joins the line of every key that it
 * wants in one step, so any two writes stand in the same order in all lines, and cannot wait for each other.
 */
export class LockTable {
  readonly holders = new ChurningMap<Owner, Holder>();
  readonly #byKey = new ChurningMap<KeyHash, Holder>();
  readonly #lines = new Map<KeyHash, Set<Holder>>();

  constructor(private readonly scheduler: Scheduler) {}

  /** The place of the first key that anyone but the owner holds, or -1. */
  firstTaken(keys: readonly KeyHash[], owner: Owner | undefined): number {
    const own = owner === undefined ? undefined : this.holders.get(owner);
    return keys.findIndex((key) => {
      const holder = this.#holderOf(key);
      if (!holder || holder === own) return false;
      holder.isWanted = true;
      return true;
    });
  }

  /** Takes all the keys, or none. */
  tryLock(request: LockRequest): boolean {
    if (this.firstTaken(request.keys, request.owner) >= 0) return false;
    this.#join(request);
    return true;
  }

  /** Resolves when the owner has all the keys, or has been released. */
  async lockInTurn(request: LockRequest): Promise<void> {
    const holder = this.#join(request);
    if (holder.awaitedCount === 0) return;
    holder.granted = new Deferred();
    await holder.granted.promise;
  }

  release(owner: Owner): void {
    const holder = this.holders.get(owner);
    if (!holder) return;
    this.holders.delete(owner);
    holder.isReleased = true;
    holder.granted?.resolve();
    void this.#free(holder);
  }

  #join({ owner, gateway, keys }: LockRequest): Holder {
    const holder = this.holders.get(owner) ?? new Holder(gateway);
    this.holders.set(owner, holder);
    for (const key of keys) {
      const ahead = this.#holderOf(key);
      if (ahead === holder || this.#lines.get(key)?.has(holder)) continue;
      holder.keys.push(key);
      if (!ahead) this.#byKey.set(key, holder);
      else {
        ahead.isWanted = true;
        holder.awaitedCount++;
        this.#lines.set(key, (this.#lines.get(key) ?? new Set<Holder>()).add(holder));
      }
    }
    return holder;
  }

  /** A holder that has been released may still be listed under some of its keys. */
  #holderOf(key: KeyHash): Holder | undefined {
    if (this.#byKey.get(key)?.isReleased) this.#passOn(key);
    return this.#byKey.get(key);
  }

  async #free({ keys }: Holder): Promise<void> {
    for (let at = 0; at < keys.length; at++) {
      if (at > 0 && at % RELEASE_KEYS_MAX === 0) await this.scheduler.yield();
      this.#holderOf(keys[at] as KeyHash);
    }
  }

  /** Gives a key to the first in its line that still wants it. */
  #passOn(key: KeyHash): void {
    const line = this.#lines.get(key);
    this.#byKey.delete(key);
    for (const next of line ?? []) {
      line?.delete(next);
      if (next.isReleased) continue;
      this.#byKey.set(key, next);
      if (--next.awaitedCount === 0) next.granted?.resolve();
      break;
    }
    if (line?.size === 0) this.#lines.delete(key);
  }
}
