import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { hasState, installSnapshot } from '../engine/cluster/snapshots.js';
import { Engine } from '../engine/engine.js';
import type { Ending } from '../engine/node.js';
import { type Backbone, openSingle } from './backbone.js';
import { DataDirectory } from './data-directory.js';
import { Dispatcher } from './requests/dispatcher.js';
import { Gateway } from './requests/gateway.js';
import { systemClock } from './system-clock.js';
import { formatAddress, Listener } from './wire/listener.js';

export interface DaemonOptions {
  readonly dataDir: string;
  readonly host: string;
  readonly port: number;
  readonly testCommands: boolean;
  readonly version: string;
  readonly log: Logger;
  /** Aborting it drains the node. */
  readonly signal: AbortSignal;
  /** Called once, when clients are first accepted. */
  readonly onReady: (uri: string) => void;
}

const HAND_OVER_MS_MAX = 2000;
const SNAPSHOT_RETRY_MS = 500;

/** Runs a node until it is told to stop or is removed from its cluster. Rejects if it cannot start or go on. */
export async function runDaemon(options: DaemonOptions): Promise<void> {
  const directory = new DataDirectory(options.dataDir);
  // SQLite keeps superseded versions in a temporary file, which belongs on the data's disk and not in memory.
  process.env.SQLITE_TMPDIR = directory.path;
  let listener: Listener | undefined;
  let backbone: Backbone | undefined;
  try {
    listener = await Listener.open(options.host, options.port);
    backbone = openSingle(directory.journalPath);
    await new Daemon(options, directory, listener, backbone).run();
  } finally {
    listener?.close();
    await backbone?.close();
    directory.release();
  }
}

class Daemon {
  readonly #address: string;
  readonly #stopRequested: Promise<undefined>;
  #hasServed = false;

  constructor(
    private readonly options: DaemonOptions,
    private readonly directory: DataDirectory,
    private readonly listener: Listener,
    private readonly backbone: Backbone,
  ) {
    this.#address = formatAddress(options.host, listener.port);
    this.#stopRequested = new Promise((resolve) => options.signal.addEventListener('abort', () => resolve(undefined)));
  }

  async run(): Promise<void> {
    const { signal, log } = this.options;
    if (this.backbone.mode === 'cluster' && !hasState(this.directory.statePath)) await this.#fetchSnapshot(0);
    while (!signal.aborted) {
      const ending = await this.#runEngine();
      if (ending?.kind === 'failed') throw ending.error;
      if (ending?.kind === 'removed') return log.info('this node has been removed from its cluster');
      if (ending?.kind === 'stranded') await this.#fetchSnapshot(ending.position);
    }
  }

  /** Serves until a stop is requested, or until the engine ends by itself, which it returns. */
  async #runEngine(): Promise<Ending | undefined> {
    const { backbone, directory, listener } = this;
    const { log, version, testCommands, onReady } = this.options;
    const { nodeId, journal, peers, peerAddress } = backbone;
    const engine = new Engine({
      nodeId,
      journal,
      peers,
      peerAddress,
      log,
      address: this.#address,
      directory: directory.statePath,
      newClusterId: backbone.mode === 'single' ? randomBytes(8).toString('hex').toUpperCase() : undefined,
      clock: systemClock,
      onServing: (outage) => gateway.setOutage(outage),
    });
    const gateway: Gateway = new Gateway({ engine, backbone, directory, version, testCommands, log });
    const over = Promise.race([engine.ended, this.#stopRequested]);
    try {
      const started = engine.start().then(
        () => 'started' as const,
        () => over,
      );
      if ((await Promise.race([started, over])) !== 'started') return await over;
      listener.serve(new Dispatcher(gateway));
      log.info({ node: nodeId, address: this.#address, dataDir: directory.path }, 'accepting clients');
      if (!this.#hasServed) onReady(`mongodb://${this.#address}`);
      this.#hasServed = true;
      const ending = await over;
      if (ending) return ending;
      await this.#drain(engine, gateway);
      return undefined;
    } finally {
      engine.close();
      // The errors of the commands that were cut short still reach their clients.
      await systemClock.turn();
      listener.serve(undefined);
      gateway.close();
    }
  }

  async #drain(engine: Engine, gateway: Gateway): Promise<void> {
    const isCluster = this.backbone.mode === 'cluster';
    // Without a majority there is nobody to hand over to, and the survivors will claim the ranges.
    if (isCluster)
      await Promise.race([
        engine.membership.leave().catch(() => {}),
        sleep(HAND_OVER_MS_MAX, undefined, { ref: false }),
      ]);
    await gateway.drain(isCluster);
    engine.core.checkpoint();
  }

  async #fetchSnapshot(after: number): Promise<void> {
    const { signal, log } = this.options;
    log.info('catching up from a snapshot of another node');
    while (!signal.aborted) {
      for (const donor of await this.backbone.donors().catch(() => [])) {
        try {
          const installed = installSnapshot(this.directory.statePath, after, donor, this.backbone.peers, systemClock);
          return await Promise.race([installed, this.#stopRequested]);
        } catch (error) {
          log.warn({ donor, reason: (error as Error).message }, 'could not fetch a snapshot');
          this.backbone.peers.disconnect(donor);
        }
      }
      await sleep(SNAPSHOT_RETRY_MS);
    }
  }
}
