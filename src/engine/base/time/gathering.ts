import type { Clock } from './clock.js';

/** Fewer callers than this save too little by sharing a round to be made to wait for each other. */
const CROWD_MIN = 8;
/** The longest wait, as a multiple of the last round's time, and in all. */
const PATIENCE_ROUNDS = 2;
const PATIENCE_MS_MAX = 20;
/** A wait was in vain if less than this share of the last round's callers came back. */
const RETURNED_SHARE_MIN = 0.85;
/** After so many such waits in a row, some rounds begin without one. */
const VAIN_WAITS_MAX = 3;
/** A rest is short at first, since a stall looks the same. It doubles until so many waits in a row have paid. */
const RESTING_ROUNDS_MIN = 4;
const RESTING_ROUNDS_MAX = 256;
const PAID_WAITS_MIN = 6;

/**
 * Says when to begin a round that costs the same however many callers share it, such as an append to etcd.
 *
 * Busy clients send their next request as soon as they have a reply. If a round began as soon as the last had ended,
 * they would just miss it, and so split into groups that take turns: each would wait through two rounds, and the
 * cluster would pay for twice as many. So the next round waits briefly for the last one's callers to come back.
 * Where requests come at their own pace that would only delay them, which shows, and then it seldom waits.
 */
export class Gathering {
  #servedCount = 0;
  #expectedCount = 0;
  #vainWaits = 0;
  #paidWaits = 0;
  #restingRounds = 0;
  #nextRestRounds = RESTING_ROUNDS_MIN;
  #isTimeUp = false;
  #cancelWait: (() => void) | undefined;

  constructor(readonly clock: Clock) {}

  /** Whether the next round need wait no longer, now that so many callers want it. */
  isComplete(waitingCount: number): boolean {
    return this.#isTimeUp || waitingCount >= this.#expectedCount;
  }

  /** @param waitingCount How many callers want the next round already. */
  roundEnded(beganMs: number, servedCount: number, waitingCount: number, onTimeUp: () => void): void {
    this.#stopWaiting();
    if (servedCount + waitingCount < CROWD_MIN) return;
    if (this.#restingRounds > 0) {
      this.#restingRounds--;
      return;
    }
    this.#servedCount = servedCount;
    this.#expectedCount = servedCount + waitingCount;
    const roundMs = this.clock.monotonicMs() - beganMs;
    this.#cancelWait = this.clock.after(Math.min(PATIENCE_ROUNDS * roundMs, PATIENCE_MS_MAX), () => {
      this.#isTimeUp = true;
      onTimeUp();
    });
  }

  /** Returns the time, for `roundEnded`. */
  roundBegan(callerCount: number): number {
    if (this.#cancelWait) this.#judgeWait(this.#expectedCount - callerCount);
    this.#stopWaiting();
    return this.clock.monotonicMs();
  }

  #judgeWait(missingCount: number): void {
    const wasInVain = this.#isTimeUp && missingCount > (1 - RETURNED_SHARE_MIN) * this.#servedCount;
    this.#vainWaits = wasInVain ? this.#vainWaits + 1 : 0;
    this.#paidWaits = wasInVain ? 0 : this.#paidWaits + 1;
    if (this.#paidWaits >= PAID_WAITS_MIN) this.#nextRestRounds = RESTING_ROUNDS_MIN;
    if (this.#vainWaits < VAIN_WAITS_MAX) return;
    this.#vainWaits = 0;
    this.#restingRounds = this.#nextRestRounds;
    this.#nextRestRounds = Math.min(2 * this.#nextRestRounds, RESTING_ROUNDS_MAX);
  }

  #stopWaiting(): void {
    this.#cancelWait?.();
    this.#cancelWait = undefined;
    this.#expectedCount = 0;
    this.#isTimeUp = false;
  }
}
