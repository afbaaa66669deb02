const DAY_MS = 24 * 60 * 60_000;

/** More than a correction, a wrong time zone or a machine that slept through a holiday explains. */
const JUMP_MS_MIN = 30 * DAY_MS;
/** Time for a clock to be put right. One that stays where it jumped to is right after all. */
export const DOUBT_MS = 60 * 60_000;

export const isClockJump = (fromMs: number, toMs: number): boolean => Math.abs(toMs - fromMs) > JUMP_MS_MIN;

export const daysBetween = (fromMs: number, toMs: number): number => Math.round((toMs - fromMs) / DAY_MS);

/** A date that follows a wall clock, but runs on by elapsed time for a while when that clock jumps. */
export interface SteadyTime {
  /** From elapsed time to the date. Null until the wall clock has been read. */
  offsetMs: number | null;
  /** The elapsed time at which the wall clock jumped, while it is not followed. */
  doubtedSinceMs: number | null;
}

export const newSteadyTime = (): SteadyTime => ({ offsetMs: null, doubtedSinceMs: null });

/** Takes a reading of the wall clock, and returns the date. @param isVouchedFor Follows even a jump. */
export function steady(time: SteadyTime, wallMs: number, elapsedMs: number, isVouchedFor = false): number {
  if (!isVouchedFor && time.offsetMs !== null && isClockJump(elapsedMs + time.offsetMs, wallMs)) {
    time.doubtedSinceMs ??= elapsedMs;
    if (elapsedMs - time.doubtedSinceMs < DOUBT_MS) return Math.floor(elapsedMs + time.offsetMs);
  }
  time.offsetMs = wallMs - elapsedMs;
  time.doubtedSinceMs = null;
  return wallMs;
}
