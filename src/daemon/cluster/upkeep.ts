import type { Logger } from 'pino';
import { type RepeatingJob, Scheduler } from '../../engine/base/time/scheduler.js';
import { systemClock } from '../system/system-clock.js';

const INTERVAL_MS = 1000;
const HURRIED_MS = 50;

/** Runs each of a node's routine jobs once a second. One that fails is run again, and logged when its cause changes. */
export class Upkeep<Name extends string> {
  readonly #scheduler = new Scheduler(systemClock, (job, error) => this.#logFailure(job, error as Error));
  readonly #running = new Map<Name, RepeatingJob>();
  readonly #lastFailures = new Map<string, string>();

  constructor(private readonly log: Logger) {}

  start(name: Name, job: () => Promise<void>): void {
    const run = () => job().then(() => this.#lastFailures.delete(name));
    this.#running.set(name, this.#scheduler.every(INTERVAL_MS, name, run));
    this.#running.get(name)?.hurry(0);
  }

  /** Brings the job's next run forward. */
  hurry(name: Name): void {
    this.#running.get(name)?.hurry(HURRIED_MS);
  }

  stop(): void {
    this.#scheduler.stop();
  }

  #logFailure(job: string, { message: reason }: Error): void {
    // The details in brackets name whichever member of etcd was tried last.
    const cause = reason.replace(/ \(.*/s, '');
    if (cause !== this.#lastFailures.get(job)) this.log.warn({ job, reason }, 'a routine job failed; trying again');
    this.#lastFailures.set(job, cause);
  }
}
