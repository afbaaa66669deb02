import { CHUNK_CHANGES_MAX } from '../../../base/limits.js';
import type { Operation } from '../../../base/time/operation.js';
import type { WriteSet } from '../evaluate/write-set.js';
import type { GuardedKey, Intent } from '../intents.js';
import type { Owner } from './lock-table.js';
import type { Locks } from './locks.js';

/**
 * Makes sure that a plain write ends, however often it meets others. After each loss it tries a smaller chunk. When it
 * loses with a single change, it waits in line for that change's locks, and then nobody can get in before it.
 */
export class Contention {
  /** How many changes the next chunk may have. */
  changesMax = CHUNK_CHANGES_MAX;
  /** The write's name, while it holds locks or waits for them. */
  owner: Owner | undefined;

  constructor(
    private readonly locks: Locks,
    private readonly operation: Operation,
  ) {}

  /** @param lost The first key that was taken or overtaken, if that is known. */
  async lose({ effects, keys }: WriteSet, lost?: Intent): Promise<void> {
    const soundCount = lost ? lost.place : effects.length >> 1;
    this.changesMax = Math.max(1, soundCount);
    if (soundCount === 0) await this.waitFor(keys.filter(({ place }) => place === 0));
  }

  /** It holds the locks of one change at a time, which is why writes cannot wait for each other in a circle. */
  async waitFor(keys: readonly GuardedKey[]): Promise<void> {
    this.release();
    this.owner = this.locks.newOwner();
    await this.operation.wait(this.locks.lockInTurn(this.owner, keys));
  }

  /** The next write on this node builds on the proposal. One on another node must wait until it is applied. */
  proposed(): void {
    if (this.owner) this.locks.releaseHere(this.owner);
  }

  win(): void {
    this.changesMax = Math.min(2 * this.changesMax, CHUNK_CHANGES_MAX);
    this.release();
  }

  release(): void {
    if (this.owner) void this.locks.release(this.owner);
    this.owner = undefined;
  }
}
