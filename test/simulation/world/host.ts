import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { Dispatcher } from '../../../src/daemon/dispatcher.js';
import { Gateway, type GatewayOptions } from '../../../src/daemon/requests/gateway.js';
import type { Peers } from '../../../src/engine/base/peers.js';
import { sleep } from '../../../src/engine/base/time/clock.js';
import { fetchState, hasState } from '../../../src/engine/cluster/catch-up.js';
import { Engine } from '../../../src/engine/engine.js';
import type { Replica } from '../../../src/engine/storage/apply/replica.js';
import { storageThreadOf } from '../../support/storage-thread.js';
import { JournalTimeout } from './journal.js';
import { type Machine, Process } from './process.js';
import type { World } from './world.js';

const CLUSTER_ID = '00000000000000A1';
/** How long the storage thread may take over a request. */
const STORAGE_MS_MAX = 40;
/** At each step of apply. */
const SPILL_CHANCE = 0.002;
const HAND_OVER_MS = 2000;

/** Stands in for the daemon: runs a real engine and the real wire commands on one simulated machine. */
export class Host {
  engine: Engine | undefined;
  /** Set while the node takes clients. */
  dispatcher: Dispatcher | undefined;
  #gateway: Gateway | undefined;
  readonly #directory: string;

  /** Set before it starts. */
  zone: string | undefined;

  constructor(
    private readonly world: World,
    readonly machine: Machine,
    readonly avoidsStoring: boolean,
  ) {
    this.#directory = join(world.directory, machine.name);
  }

  get id(): string {
    return this.machine.name;
  }

  start(founds = false): void {
    const { scheduler, random, fail, slowWorkChance } = this.world;
    this.#live(new Process(this.machine, scheduler, random.fork(), slowWorkChance), founds).catch(fail);
  }

  /** Loses all that came after the last checkpoint. */
  crash(): void {
    this.machine.process?.kill();
    this.#close();
  }

  /** As on SIGTERM. */
  async stop(): Promise<void> {
    const { engine } = this;
    if (engine && this.dispatcher) {
      await Promise.race([engine.membership.leave().catch(() => {}), this.world.scheduler.sleep(HAND_OVER_MS)]);
      await this.checkpoint();
    }
    this.crash();
  }

  /** It gives up if the process is paused, or dies, in the middle of a record. */
  async checkpoint(): Promise<void> {
    await Promise.race([this.engine?.core.checkpoint().catch(() => {}), this.world.scheduler.sleep(HAND_OVER_MS)]);
  }

  loseDisk(): void {
    this.crash();
    rmSync(this.#directory, { recursive: true, force: true });
  }

  async #live(process: Process, founds: boolean): Promise<void> {
    const peers = this.world.network.connect(process);
    if (!founds && !hasState(this.#directory)) await this.#fetchState(process, peers, 0);
    while (!process.isDead) {
      const ending = await this.#open(process, peers, founds).ended;
      if (ending.kind !== 'stranded') throw new Error(`${this.id} halted`, { cause: ending });
      this.#close();
      this.world.note('stranded', this.id);
      await this.#fetchState(process, peers, ending.position);
    }
  }

  #open(process: Process, peers: Peers, founds: boolean): Engine {
    const { id, world } = this;
    const complain = (facts: { err?: unknown }, message: string) => {
      world.trace?.(`${world.scheduler.nowMs} ms: ${id} logs: ${message}`);
      if (facts.err && !(facts.err instanceof JournalTimeout) && !process.isDead) {
        world.fail(new Error(`${id}: ${message}`, { cause: facts }));
      }
    };
    const log = { info: complain, warn: complain, error: complain };
    const engine = new Engine({
      nodeId: id,
      address: id,
      peerAddress: id,
      avoidsStoring: this.avoidsStoring,
      zone: this.zone,
      directory: this.#directory,
      newClusterId: founds ? CLUSTER_ID : undefined,
      journal: world.journal.connect(process),
      peers,
      openStorageThread: storageThreadOf((action) => process.after(world.random.between(0, STORAGE_MS_MAX), action)),
      clock: process,
      log,
      onServing: (outage) => gateway.setOutage(outage),
    });
    // Only status and membership commands, which no simulated client sends, need the other options.
    const gateway: Gateway = new Gateway({ engine, log, isInsecure: true } as unknown as GatewayOptions);
    this.#spillAtRandom(engine.core.replica as Replica);
    this.#checkRecordsApplyOnce(engine);
    this.engine = engine;
    this.#gateway = gateway;
    engine.start().then(
      () => {
        if (this.engine === engine) this.dispatcher = new Dispatcher(gateway);
      },
      // It was closed first.
      () => {},
    );
    return engine;
  }

  /** No simulated commit is too large for memory, so now and then one is taken to be. */
  #spillAtRandom({ checkpointer, store }: Replica): void {
    const { world } = this;
    Object.defineProperty(checkpointer, 'isOverfull', {
      get() {
        if (store.unsavedBytes === 0 || !world.random.chance(SPILL_CHANCE)) return false;
        world.note('spill');
        return true;
      },
    });
  }

  /** The guard on keys would hide a repeat of most records from every other check. */
  #checkRecordsApplyOnce({ core: { writer } }: Engine): void {
    const applied = new Set<string>();
    const observe = writer.observe.bind(writer);
    writer.observe = (record, verdicts) => {
      const name = `${record.incarnation}/${record.sequence}`;
      if (verdicts && applied.has(name)) this.world.fail(new Error(`${this.id} applied the record ${name} twice`));
      if (verdicts) applied.add(name);
      observe(record, verdicts);
    };
  }

  #close(): void {
    this.engine?.close();
    this.#gateway?.close();
    this.engine = this.dispatcher = this.#gateway = undefined;
  }

  async #fetchState(process: Process, peers: Peers, after: number): Promise<void> {
    for (; ; await sleep(process, 200)) {
      for (const { id } of this.world.hosts.filter((host) => host !== this)) {
        try {
          await fetchState(this.#directory, after, id, peers, process);
          return this.world.note('state fetched', this.id);
        } catch {
          peers.disconnect(id);
        }
      }
    }
  }
}
