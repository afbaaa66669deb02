/** In microseconds of the monotonic clock, which V8's CPU profiles also use. */
export interface Interval {
  startUs: number;
  endUs: number;
}

/** Does its own preparation, then hands `time` the part that counts. */
export type Trial = (time: Stopwatch) => Promise<number>;

/** Runs `work` and gives the milliseconds that it took. */
export type Stopwatch = (work: () => Promise<unknown>) => Promise<number>;

/** JIT compilers, caches and connections settle during a warm-up of this share of the measured time. */
const WARM_UP_SHARE = 0.5;

const nowUs = () => Number(process.hrtime.bigint() / 1000n);

export const unrecorded: Stopwatch = async (work) => {
  const startMs = performance.now();
  await work();
  return performance.now() - startMs;
};

/** Times one row on one target, and remembers when it did so and what that cost the load generator. */
export class Meter {
  readonly intervals: Interval[] = [];
  #generatorCpuUs = 0;

  constructor(readonly durationMs: number) {}

  get warmUpMs(): number {
    return this.durationMs * WARM_UP_SHARE;
  }

  /** A meter for a part of the time, whose work stays out of this one's intervals and so out of a profile. */
  aside(share: number): Meter {
    return new Meter(this.durationMs * share);
  }

  /** The share of one core that this process used while measuring. Near 1, it was the bottleneck. */
  get generatorLoad(): number {
    return this.#generatorCpuUs / this.intervals.reduce((sum, { startUs, endUs }) => sum + endUs - startUs, 1);
  }

  readonly time: Stopwatch = async (work) => {
    const cpuBefore = process.cpuUsage();
    const startUs = nowUs();
    const elapsedMs = await unrecorded(work);
    this.intervals.push({ startUs, endUs: nowUs() });
    const { user, system } = process.cpuUsage(cpuBefore);
    this.#generatorCpuUs += user + system;
    return elapsedMs;
  };

  /** Repeats a trial through the warm-up and then the measured time, at least once in each. */
  async sample(trial: Trial): Promise<number[]> {
    await repeatFor(() => trial(unrecorded), this.warmUpMs);
    return this.repeat(trial);
  }

  /** The same with no warm-up, for a trial that is long enough to be its own. */
  repeat(trial: Trial): Promise<number[]> {
    return repeatFor(() => trial(this.time), this.durationMs);
  }
}

async function repeatFor(trial: () => Promise<number>, durationMs: number): Promise<number[]> {
  const endMs = performance.now() + durationMs;
  const samples: number[] = [];
  do samples.push(await trial());
  while (performance.now() < endMs);
  return samples;
}

/** By nearest rank, so the result is always one of the samples. */
export function percentile(samples: readonly number[], rank: number): number {
  const value = samples.toSorted((a, b) => a - b)[Math.ceil((samples.length * rank) / 100) - 1];
  if (value === undefined) throw new Error('nothing was measured');
  return value;
}

export const median = (samples: readonly number[]): number => percentile(samples, 50);

export const percent = (part: number, whole: number): number => (100 * part) / whole;

export const perSecond = (count: number, elapsedMs: number): number => (count * 1000) / elapsedMs;
