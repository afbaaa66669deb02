import type { Random } from '../../../src/cli/verify/random.js';
import type { Clock } from '../../../src/engine/base/time/clock.js';
import type { Scheduler } from './scheduler.js';

const EPOCH_MS = Date.UTC(2030, 0, 1);

/** What outlasts a machine's processes. */
export class Machine {
  clockErrorMs = 0;
  isCutFromJournal = false;
  /** The machines that its messages do not reach. Theirs may still reach it. */
  readonly unreached = new Set<Machine>();
  process: Process | undefined;

  constructor(readonly name: string) {}
}

/** One life of a node. Whatever happens to it comes through `after`, so that it can be paused and killed. */
export class Process implements Clock {
  isDead = false;
  /** Told when it dies, as the other ends of its sockets are. */
  readonly mourners = new Set<() => void>();
  #held: (() => void)[] | undefined;
  #workedMs = 0;

  constructor(
    readonly machine: Machine,
    private readonly scheduler: Scheduler,
    private readonly random: Random,
  ) {
    machine.process = this;
  }

  wallMs(): number {
    return EPOCH_MS + Math.floor(this.scheduler.nowMs) + this.machine.clockErrorMs;
  }

  /** Now and then work seems to have been slow, so that it gives way to other work in the middle. */
  monotonicMs(): number {
    if (this.random.chance(0.02)) this.#workedMs += 10;
    return this.scheduler.nowMs + this.#workedMs;
  }

  after(delayMs: number, action: () => void): () => void {
    let isCancelled = false;
    const fire = () => {
      if (this.isDead || isCancelled) return;
      if (this.#held) this.#held.push(fire);
      else action();
    };
    const cancel = this.scheduler.after(delayMs, fire);
    return () => {
      isCancelled = true;
      cancel();
    };
  }

  turn(): Promise<void> {
    return new Promise((wake) => this.after(0, wake));
  }

  pause(): void {
    this.#held ??= [];
  }

  resume(): void {
    for (const fire of this.#held ?? []) this.scheduler.after(0, fire);
    this.#held = undefined;
  }

  kill(): void {
    this.isDead = true;
    this.machine.process = undefined;
    for (const mourn of this.mourners) mourn();
  }
}
