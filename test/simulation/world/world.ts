import { Random } from '../../../src/cli/verify/random.js';
import type { Control, Settings } from '../../../src/engine/storage/journal/record.js';
import { Host } from './host.js';
import { MemoryJournal } from './journal.js';
import { Network } from './network.js';
import { Machine } from './process.js';
import { Scheduler } from './scheduler.js';
import { Weather } from './weather.js';

/** For a test that needs a certain cluster. */
export interface Layout {
  readonly size: number;
  /** The place of a node that stores nothing. */
  readonly gatewayAt?: number;
}

/** A cluster and its surroundings, all drawn from one seed. */
export class World {
  readonly scheduler = new Scheduler();
  readonly random: Random;
  readonly weather: Weather;
  readonly journal: MemoryJournal;
  readonly network: Network;
  readonly hosts: readonly [Host, ...Host[]];
  readonly settings: Pick<Settings, 'replicas' | 'rangeBytesMax' | 'repairAfterSeconds'>;
  /** How often a reading of the clock finds that work has been slow. A test of rates needs a clock that is near the truth. */
  readonly slowWorkChance: number;
  /** How often each notable thing happened. */
  readonly counts: Record<string, number> = {};
  /** Rejects with the first thing that must never happen. */
  readonly failure: Promise<never>;
  fail!: (error: unknown) => void;

  constructor(
    seed: number,
    readonly directory: string,
    readonly trace: ((line: string) => void) | undefined,
    layout?: Layout,
  ) {
    const random = new Random(seed);
    this.random = random;
    this.slowWorkChance = layout ? 0.002 : 0.02;
    this.weather = new Weather(random.fork());
    // Small records make commits travel in staged parts.
    this.journal = new MemoryJournal(this.scheduler, this.weather, layout ? 64_000 : random.pick([1500, 4000, 64_000]));
    const machines = Array.from(
      { length: layout?.size ?? random.pick([1, 2, 3, 3, 3, 4, 4, 5, 5, 7, 9]) },
      (_, at) => new Machine(`n${at + 1}`),
    );
    this.network = new Network(machines, this.weather);
    this.hosts = machines.map(
      (machine, at) => new Host(this, machine, layout ? at === layout.gatewayAt : at === 3 && random.chance(0.3)),
    ) as [Host, ...Host[]];
    // Tiny ranges and segments, and no patience with a node that is down, keep the balancer busy in a short run.
    this.settings = {
      replicas: random.pick([1, 2, 3, 3, 3, 3]),
      rangeBytesMax: random.pick([2000, 8000, 64_000_000]),
      repairAfterSeconds: random.pick([1, 30]),
    };
    this.failure = new Promise((_, reject) => {
      this.fail = reject;
    });
  }

  note(what: string, detail = ''): void {
    this.counts[what] = (this.counts[what] ?? 0) + 1;
    this.trace?.(`${this.scheduler.nowMs} ms: ${what} ${detail}`);
  }

  /** Appends a control through any node, however many tries that takes. */
  async control(control: Control): Promise<void> {
    for (let isApplied = false; !isApplied; await this.scheduler.sleep(20)) {
      const appended = this.random.pick(this.hosts).engine?.core.writer.control(control);
      isApplied = (await appended?.catch(() => undefined)) !== undefined;
    }
  }

  async until(condition: () => boolean, pollMs = 50): Promise<void> {
    while (!condition()) await this.scheduler.sleep(pollMs);
  }
}
