import type { Sliced } from '../base/structures/sliced.js';
import type { Replica } from '../storage/apply/replica.js';
import type { UpkeepCore } from './core.js';

export const CHECKPOINT_MS_MIN = 50;
const CHECKPOINT_MS_MAX = 1000;
/** An idle node has only ticks to save, and saves them so that the journal can be trimmed. */
const IDLE_CHECKPOINT_MS = 10_000;
/** Less than this is not worth a checkpoint's fsyncs before its second is up. */
const EARLY_BYTES_MIN = 256 * 1024;
const TIME_SHARE_MAX = 0.06;

/**
 * Says when to checkpoint. One holds up every writer, so they are frequent and short for as long as they take a small
 * share of the time. Where many would write the same pages again and again, or the disk is slow, they spread out.
 */
export class Checkpoints {
  #lastMs: number;
  #tookMs = 0;

  constructor(private readonly core: UpkeepCore) {
    this.#lastMs = core.clock.monotonicMs();
  }

  async takeIfDue(): Promise<void> {
    const { clock } = this.core;
    if (clock.monotonicMs() - this.#lastMs < this.#intervalMs) return;
    await this.core.changeInSlices((replica) => this.#take(replica));
  }

  *#take(replica: Replica): Sliced {
    const { clock } = this.core;
    const startedMs = clock.monotonicMs();
    yield* replica.checkpointInSlices();
    this.#lastMs = clock.monotonicMs();
    this.#tookMs = this.#lastMs - startedMs;
  }

  get #intervalMs(): number {
    const { hasUnsavedWork, unsavedBytes } = this.core.replica;
    if (!hasUnsavedWork) return IDLE_CHECKPOINT_MS;
    if (unsavedBytes < EARLY_BYTES_MIN) return CHECKPOINT_MS_MAX;
    return Math.min(this.#tookMs / TIME_SHARE_MAX, CHECKPOINT_MS_MAX);
  }
}
