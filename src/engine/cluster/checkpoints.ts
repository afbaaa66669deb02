import type { UpkeepCore } from './core.js';

export const CHECKPOINT_MS_MIN = 50;
const CHECKPOINT_MS_MAX = 1000;
/** An idle node has only ticks to save, and saves them so that the journal can be trimmed. */
const IDLE_CHECKPOINT_MS = 10_000;
const TIME_SHARE_MAX = 0.1;

/**
 * Says when to checkpoint: each second while there is work to save, and sooner if the checkpointer is pressed. An early
 * one is taken only for as long as checkpoints keep the storage thread busy for a small share of the time.
 */
export class Checkpoints {
  #lastMs: number;
  #tookMs = 0;

  constructor(private readonly core: UpkeepCore) {
    this.#lastMs = core.clock.monotonicMs();
  }

  async takeIfDue(): Promise<void> {
    const { clock } = this.core;
    const startedMs = clock.monotonicMs();
    if (startedMs - this.#lastMs < this.#intervalMs) return;
    await this.core.checkpoint();
    this.#lastMs = clock.monotonicMs();
    this.#tookMs = this.#lastMs - startedMs;
  }

  get #intervalMs(): number {
    const { hasWork, isPressed } = this.core.replica.checkpointer;
    if (!hasWork) return IDLE_CHECKPOINT_MS;
    return isPressed ? Math.min(this.#tookMs / TIME_SHARE_MAX, CHECKPOINT_MS_MAX) : CHECKPOINT_MS_MAX;
  }
}
