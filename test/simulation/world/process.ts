import type { Random } from '../../../src/cli/verify/random.js';
import type { Clock } from '../../../src/engine/base/time/clock.js';
import type { Scheduler } from './scheduler.js';

const EPOCH_MS = Date.UTC(2030, 0, 1);
const INBOX_MS = 10;
const START_CALLBACKS_MAX = 24;

/** What outlasts a machine's processes. */
export class Machine {
  clockErrorMs = 0;
  isCutFromJournal = false;
  /** Later records are held back from it. */
  hearsJournalThrough = Number.POSITIVE_INFINITY;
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
  #lastTurnMs = 0;
  /** The commands that have arrived for each coming turn, by its time. */
  readonly #inbox = new Map<number, (() => Promise<void>)[]>();

  constructor(
    readonly machine: Machine,
    private readonly scheduler: Scheduler,
    private readonly random: Random,
    private readonly slowWorkChance: number,
  ) {
    machine.process = this;
  }

  wallMs(): number {
    return EPOCH_MS + Math.floor(this.scheduler.nowMs) + this.machine.clockErrorMs;
  }

  /** Now and then work seems to have been slow, so that it gives way to other work in the middle. */
  monotonicMs(): number {
    if (this.random.chance(this.slowWorkChance)) this.#workedMs += 10;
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

  /** Now and then a turn is long, so that records are applied in the middle of work that has yielded. */
  turn(): Promise<void> {
    const { nowMs } = this.scheduler;
    this.#lastTurnMs = Math.max(this.#lastTurnMs, nowMs + (this.random.chance(0.05) ? this.random.between(1, 20) : 0));
    return new Promise((wake) => this.after(this.#lastTurnMs - nowMs, wake));
  }

  /** Commands that arrive close together start in one turn, each a few promise callbacks late, so their steps mingle. */
  receive(delayMs: number, command: () => Promise<void>): void {
    const { nowMs } = this.scheduler;
    const atMs = Math.ceil((nowMs + delayMs) / INBOX_MS) * INBOX_MS;
    if (this.#inbox.get(atMs)?.push(command)) return;
    this.#inbox.set(atMs, [command]);
    this.after(atMs - nowMs, () => {
      for (const each of this.#inbox.get(atMs) ?? []) void this.#startLate(each);
      this.#inbox.delete(atMs);
    });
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

  async #startLate(command: () => Promise<void>): Promise<void> {
    for (let left = this.random.between(0, START_CALLBACKS_MAX); left > 0; left--) await undefined;
    await command();
  }
}
