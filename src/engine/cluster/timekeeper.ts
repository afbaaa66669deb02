import type { Log } from '../base/log.js';
import type { Clock } from '../base/time/clock.js';
import { daysBetween, isClockJump, newSteadyTime, steady } from '../base/time/steady-time.js';
import type { ClusterState } from '../storage/state/cluster-state.js';

/** A node's clock, whose date does not go along when the machine's jumps. It tells the log of clocks that are wrong. */
export class Timekeeper implements Clock {
  readonly #time = newSteadyTime();
  #complaint: string | undefined;

  constructor(
    private readonly machine: Clock,
    private readonly state: ClusterState,
    private readonly log: Log,
  ) {}

  /** A node may have started with a wrong clock, so a jump to the date that the cluster has kept is a correction. */
  wallMs(): number {
    const wallMs = this.machine.wallMs();
    return steady(this.#time, wallMs, this.machine.monotonicMs(), !isClockJump(this.state.head.steadyWallMs, wallMs));
  }

  monotonicMs(): number {
    return this.machine.monotonicMs();
  }

  after(delayMs: number, action: () => void): () => void {
    return this.machine.after(delayMs, action);
  }

  turn(): Promise<void> {
    return this.machine.turn();
  }

  /** Logs each change of what is wrong. */
  report(): void {
    const { complaint, days } = this.#diagnose() ?? {};
    if (complaint === this.#complaint) return;
    this.#complaint = complaint;
    if (complaint) this.log.warn({ days }, complaint);
    else this.log.info({}, 'the clock is trusted again');
  }

  #diagnose(): { complaint: string; days: number } | undefined {
    const { head } = this.state;
    // A new cluster has no date to compare with until its first tick.
    if (head.ticks === 0) return undefined;
    const [machineMs, ownMs] = [this.machine.wallMs(), this.wallMs()];
    const gaps = [
      [ownMs, machineMs, "this machine's clock jumped; the node ignores that for an hour, or until it is restarted"],
      [head.wallMs, ownMs, "this machine's clock is far from those of most nodes, whose time is used instead"],
      [head.steadyWallMs, head.wallMs, 'the clock jumped since the cluster last ran; TTL indexes follow in an hour'],
    ] as const;
    const gap = gaps.find(([fromMs, toMs]) => isClockJump(fromMs, toMs));
    return gap && { complaint: gap[2], days: daysBetween(gap[0], gap[1]) };
  }
}
