import { sleep } from '../../base/time/clock.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import { Operation } from '../../base/time/operation.js';
import type { LocalCore } from '../../cluster/core.js';
import { type BatchBuilder, mustWaitToRead, turnToRead } from '../../execution/reads/batch.js';

/** However short its wait, a batch may search this long before it returns empty, with an advanced token. */
const SEARCH_MS_MIN = 250;
/** Nothing else runs while a reply is written, so a batch ends at the first page that takes it past either bound. */
export const BATCH_BYTES = 1024 * 1024;
const BATCH_MS = 8;
/** On a node that is being written to, a stream that is far behind rests this long for each page of history. */
const REST_MS = 2;

/**
 * Decides when one batch of a stream ends, and when its stream gives way to other clients. It has no say in which
 * events are delivered: a batch may end between any two, and the next goes on from there.
 */
export class BatchTimer {
  readonly operation: Operation;
  #readingSinceMs: number;

  constructor(
    private readonly core: Pick<LocalCore, 'clock' | 'scheduler' | 'replica'>,
    private readonly waitMs: number,
  ) {
    this.operation = new Operation(core.scheduler);
    this.#readingSinceMs = this.operation.startedMs;
  }

  /** How long a stream that has caught up may still wait for its first event. */
  waitLeftMs(batch: BatchBuilder): number {
    return batch.count > 0 ? 0 : this.operation.startedMs + this.waitMs - this.core.clock.monotonicMs();
  }

  noteWoken(): void {
    this.#readingSinceMs = this.core.clock.monotonicMs();
  }

  /** Whether a stream that has more to read should return what it has. */
  isUp(batch: BatchBuilder, isCopying: boolean): boolean {
    const nowMs = this.core.clock.monotonicMs();
    const ageMs = nowMs - this.operation.startedMs;
    const readingMs = nowMs - this.#readingSinceMs;
    if (batch.count === 0) return ageMs >= this.waitMs && readingMs >= SEARCH_MS_MIN;
    // If a copy's batches were cut short, a slow client's could all go on catching up, and the copy never end.
    return isCopying ? ageMs > SEARCH_MS_MIN : readingMs > BATCH_MS || batch.bytes > BATCH_BYTES;
  }

  /**
   * What to await before the next read, if others should run first.
   *
   * @param historyReadAt The applied time at which the stream last read a page from disk, if it has not rested since.
   */
  giveWay(historyReadAt: ClusterTime | undefined): Promise<void> | undefined {
    if (historyReadAt !== undefined && historyReadAt < this.core.replica.time) return sleep(this.core.clock, REST_MS);
    return mustWaitToRead(this.operation) ? turnToRead(this.operation) : undefined;
  }
}
