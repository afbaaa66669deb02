import { onTestFinished, vi } from 'vitest';

/** Each reading of the clock, and of the processor's time, is so much later than the last. */
export function raceClock(stepMs = 1000) {
  let nowMs = 0;
  vi.spyOn(performance, 'now').mockImplementation(() => (nowMs += stepMs));
  vi.spyOn(process, 'cpuUsage').mockReturnValue({ user: 1e9, system: 0 });
  onTestFinished(() => vi.restoreAllMocks());
}
