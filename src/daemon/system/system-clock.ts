import { setImmediate } from 'node:timers/promises';
import type { Clock } from '../../engine/base/time/clock.js';

/** A longer delay would fire at once. */
const DELAY_MS_MAX = 2 ** 31 - 1;

export const systemClock: Clock = {
  wallMs: () => Date.now(),
  monotonicMs: () => performance.now(),
  after(delayMs, action) {
    const timer = setTimeout(action, Math.min(Math.ceil(delayMs), DELAY_MS_MAX));
    return () => clearTimeout(timer);
  },
  turn: () => setImmediate(),
};
