import type { Random } from '../../src/cli/verify/random.js';
import { BEAT_MS } from '../../src/engine/cluster/node.js';
import { TICK_MS } from '../../src/engine/cluster/ticker.js';
import { safeMark } from '../../src/engine/cluster/trimming.js';
import type { Host } from './world/host.js';
import type { World } from './world/world.js';

const YEAR_MS = 365 * 24 * 3600 * 1000;

/** Each fault lasts until `ended` resolves, and then mends what it broke. */
type Fault = (host: Host, ended: Promise<void>) => Promise<void>;

/** Inflicts faults, several at a time. Each seed draws its own few kinds, so that none is always drowned out. */
export class Nemesis {
  /** Those that are paused or stopped on purpose. */
  readonly #halted = new Set<Host>();

  constructor(
    private readonly world: World,
    private readonly random: Random,
  ) {}

  async run(untilMs: number): Promise<void> {
    const { world, random } = this;
    const { scheduler, hosts, weather } = world;
    const kinds = new Set(Object.keys(this.#faults).filter(() => random.chance(0.5)));
    // What a majority of three or more has saved survives the loss of one copy, and no more is promised.
    const storers = hosts.filter((host) => host.machine.process && !host.avoidsStoring);
    if (Math.min(storers.length, world.settings.replicas) < 3) kinds.delete('lost disk');
    const lullMsMax = random.pick([600, 1500, 3000]);
    const running = hosts.filter(({ machine }) => !machine.process).map((host) => this.#joinLate(host, untilMs));
    weather.isCalm = false;
    while (scheduler.nowMs < untilMs) {
      await scheduler.sleep(random.between(1, lullMsMax));
      const name = random.pick([...kinds]);
      const host = random.pick(hosts.filter((host) => !this.#halted.has(host)));
      if (!name || !host) continue;
      if (name === 'lost disk') kinds.delete(name);
      const lengthMs = random.between(1, random.pick([50, 300, 300, 1500, 1500, 6000]));
      world.note(name, `${host.id} for ${lengthMs} ms`);
      running.push(this.#inflict(name, host, scheduler.sleep(lengthMs)).catch(world.fail));
    }
    await Promise.all(running);
    weather.isCalm = true;
  }

  readonly #faults: Record<string, Fault> = {
    crash: (host, ended) => this.#restart(host, ended, () => host.crash()),
    stop: (host, ended) => this.#restart(host, ended, () => host.stop()),
    'power cut': async () => {
      const ended = this.world.scheduler.sleep(this.random.between(1, 200));
      await Promise.all(this.world.hosts.map((host) => this.#restart(host, ended, () => host.crash())));
    },
    'lost disk': (host, ended) => this.#restart(host, ended, () => host.loseDisk()),
    pause: (host, ended) =>
      this.#alone(host, async () => {
        host.machine.process?.pause();
        await ended;
        host.machine.process?.resume();
      }),
    'cut from the journal': async ({ machine }, ended) => {
      machine.isCutFromJournal = true;
      await ended;
      machine.isCutFromJournal = false;
    },
    'cut from peers': async ({ machine }, ended) => {
      const links = this.world.hosts
        .flatMap((other) => [[machine, other.machine] as const, [other.machine, machine] as const])
        .filter(() => this.random.chance(0.8));
      for (const [from, to] of links) from.unreached.add(to);
      await ended;
      for (const [from, to] of links) from.unreached.delete(to);
    },
    isolation: async (host, ended) => {
      await Promise.all(['cut from the journal', 'cut from peers'].map((name) => this.#inflict(name, host, ended)));
    },
    // What it acknowledges meanwhile no other node has applied, and then it forgets that itself.
    'amnesia of the only witness': async (host, ended) => {
      const { scheduler } = this.world;
      const restarted = ended.then(async () => {
        const cut = this.#inflict('cut from the journal', host, scheduler.sleep(4 * BEAT_MS));
        await Promise.all([this.#inflict('crash', host, scheduler.sleep(1)), cut]);
      });
      await this.#holdBackAllBut(host, restarted);
    },
    'clock jump': async (_, ended) => {
      // Always the same machine, and never half of the cluster: a majority's clocks are the truth.
      const { machine } = this.world.hosts.at(-1) as Host;
      const jumpsMs = this.world.hosts.length < 3 ? [-YEAR_MS, -3000, 3000] : [-YEAR_MS, -3000, 3000, YEAR_MS];
      machine.clockErrorMs = this.random.pick(jumpsMs) ?? 0;
      await ended;
      machine.clockErrorMs = 0;
    },
    drain: async ({ id }, ended) => {
      await this.world.control({ kind: 'drain', node: id, isDraining: true });
      await ended;
      await this.world.control({ kind: 'drain', node: id, isDraining: false });
    },
    checkpoint: (host) => host.checkpoint(),
    // The engine holds megabytes of journal for a node that lags, more than a run writes. This is that bound giving way.
    'early trim': (host, ended) =>
      this.#inflict(
        'cut from the journal',
        host,
        ended.then(() => this.#trimToMajority()),
      ),
  };

  /** A node that was not among the founders joins in the midst of the faults. */
  #joinLate(host: Host, untilMs: number): Promise<void> {
    const { scheduler } = this.world;
    return this.#alone(host, async () => {
      await scheduler.sleep(this.random.between(1, Math.floor(untilMs - scheduler.nowMs)));
      this.world.note('join', host.id);
      host.start();
      if (this.random.chance(0.5)) await this.#holdBackAllBut(host, scheduler.sleep(this.random.between(1, 1500)));
    });
  }

  /** The other nodes still answer each other, but hear nothing from the journal. Each comes back in its own time. */
  async #holdBackAllBut(host: Host, ended: Promise<void>): Promise<void> {
    const { hosts, scheduler } = this.world;
    const later = () => ended.then(() => scheduler.sleep(this.random.between(1, 300)));
    const others = hosts.filter((other) => other !== host);
    await Promise.all(others.map((other) => this.#inflict('cut from the journal', other, later())));
  }

  #inflict(name: string, host: Host, ended: Promise<void>): Promise<void> {
    return (this.#faults[name] as Fault)(host, ended);
  }

  async #trimToMajority(): Promise<void> {
    for (const host of this.world.hosts) void host.checkpoint();
    // Each node tells how far it has saved in its next tick.
    await this.world.scheduler.sleep(1.5 * TICK_MS);
    const state = this.random.pick(this.world.hosts).engine?.core.state;
    if (state) this.world.journal.trim(safeMark(state));
  }

  #restart(host: Host, ended: Promise<void>, halt: () => unknown): Promise<void> {
    return this.#alone(host, async () => {
      await halt();
      await ended;
      host.start();
    });
  }

  async #alone(host: Host, fault: () => Promise<void>): Promise<void> {
    if (this.#halted.has(host)) return;
    this.#halted.add(host);
    await fault();
    this.#halted.delete(host);
  }
}
