import { setTimeout as sleep } from 'node:timers/promises';
import { deflateSync } from 'node:zlib';
import type { Logger } from 'pino';
import { CommandError } from '../engine/base/errors.js';
import { describeFault, isDamage } from '../engine/base/faults.js';
import { sizeMemory } from '../engine/base/memory.js';
import type { NodeId } from '../engine/base/peers.js';
import { Deferred } from '../engine/base/structures/deferred.js';
import { fetchState, hasState } from '../engine/cluster/catch-up.js';
import { type Ending, haltedBy } from '../engine/cluster/node.js';
import { Engine } from '../engine/engine.js';
import type { Verifier } from '../engine/storage/access/account.js';
import { ensureFirstUser } from './access/first-user.js';
import type { AccessOptions } from './access/guard.js';
import { type Backbone, newClusterId } from './backbone/backbone.js';
import { type ClusterFlags, checkUpgrade, checkWasAlone, chooseBackbone } from './choose-backbone.js';
import { finalError, readClusterFile } from './cluster/cluster-file.js';
import { DataDirectory } from './data-directory.js';
import { Dispatcher } from './dispatcher.js';
import { Entrance, type EntranceOptions } from './entrance.js';
import type { MetricsServer } from './metrics/server.js';
import { Gateway } from './requests/gateway.js';
import { refuser } from './requests/refuser.js';
import { openStorageThread } from './storage/thread.js';
import { tuneHeap } from './system/heap.js';
import { DEFAULT_PORT, formatAddress, isWildcard } from './system/hosts.js';
import { availableMemoryBytes } from './system/machine-memory.js';
import type { RecentLog } from './system/recent-log.js';
import { tuneSlabs } from './system/slabs.js';
import { systemClock } from './system/system-clock.js';
import { holdUntil } from './wire/handshake.js';

export interface DaemonOptions extends ClusterFlags, EntranceOptions {
  readonly dataDir: string;
  readonly metrics?: { readonly host: string; readonly port: number };
  readonly testCommands: boolean;
  /** The most that the process may use. The default is all that the machine or its control group has. */
  readonly memoryBytes?: number | undefined;
  readonly avoidsStoring: boolean;
  /** Of the password of the user `admin`, who is made if there is no user yet. */
  readonly adminVerifier?: Verifier | undefined;
  readonly version: string;
  readonly log: Logger;
  /** Hears what `log` writes. */
  readonly recentLog: RecentLog;
  /** Aborting it drains the node. */
  readonly signal: AbortSignal;
  /** Called once, when clients are first accepted. */
  readonly onReady: (uri: string) => void;
}

const HAND_OVER_MS_MAX = 2000;
const SNAPSHOT_RETRY_MS = 500;
const REOPEN_MS = 500;
/** A driver that has heard of an outage does not retry a write whose connection is then cut, so it is given time to leave. */
const FAREWELL_MS = 500;
const WAITING_NOTICE_MS = 5000;
const REMOVAL_CHECK_MS = 5000;
const DEPARTURE_RETRY_MS = 200;

/** Runs a node until it is told to stop or is removed from its cluster. Rejects if it cannot start or go on. */
export async function runDaemon(options: DaemonOptions): Promise<void> {
  // Inherited by etcd too, so nothing in the data directory is ever readable by another user.
  process.umask(0o077);
  sizeMemory(options.memoryBytes ?? availableMemoryBytes());
  const membership = readClusterFile(options.dataDir);
  await checkUpgrade(membership);
  const directory = new DataDirectory(options.dataDir);
  tuneSlabs();
  // zlib looks for the processor's CRC instructions only when it first compresses, and they make `crc32` five times faster.
  deflateSync('');
  let entrance: Entrance | undefined;
  let backbone: Backbone | undefined;
  let metrics: MetricsServer | undefined;
  try {
    if (options.metrics) {
      const { MetricsServer } = await import('./metrics/server.js');
      metrics = await MetricsServer.open(options.metrics.host, options.metrics.port, options.log);
    }
    entrance = await Entrance.open(directory.path, options.port ?? membership?.clients.port ?? DEFAULT_PORT, options);
    await entrance.checkCertificate();
    const clients = { ...options.exposure, port: entrance.listener.port };
    const { host, port } = clients;
    backbone = await chooseBackbone(directory, { ...options, clients, certificate: entrance });
    const access = await entrance.secure(backbone.advertisedHost);
    const address = formatAddress(isWildcard(host) ? (backbone.advertisedHost ?? host) : host, port);
    await new Daemon(options, directory, entrance, access, backbone, address, metrics).run();
  } catch (error) {
    // A node that is stopped while it waits for others has not failed.
    if (backbone || !options.signal.aborted) throw error;
  } finally {
    metrics?.close();
    entrance?.close();
    await backbone?.close();
    directory.release();
  }
}

class Daemon {
  /** Resolves when a stop is requested, or with the node's removal or expulsion. */
  readonly #interrupted: Promise<Ending | undefined>;
  #hasServed = false;
  #isRemoved = false;
  #expulsion: Error | undefined;
  /** What has halted the node, until it serves again. */
  #fault: string | undefined;

  constructor(
    private readonly options: DaemonOptions,
    private readonly directory: DataDirectory,
    private readonly entrance: Entrance,
    private readonly access: AccessOptions,
    private readonly backbone: Backbone,
    private readonly address: string,
    private readonly metrics: MetricsServer | undefined,
  ) {
    this.#interrupted = new Promise((resolve) => {
      options.signal.addEventListener('abort', () => resolve(undefined));
      void backbone.removed.then(() => {
        this.#isRemoved = true;
        resolve({ kind: 'removed' });
      });
      void backbone.expelled.then((error) => {
        this.#expulsion = error;
        resolve({ kind: 'failed', error });
      });
    });
  }

  async run(): Promise<void> {
    for (let ending: Ending | undefined; this.#goesOn; ) {
      try {
        if (this.backbone.mode === 'cluster') await this.#mendState(ending);
        else this.directory.checkStoreIsThere();
        ending = this.#goesOn ? await this.#runEngine() : undefined;
      } catch (error) {
        ending = { kind: 'failed', error };
      }
      if (ending?.kind === 'failed') await this.#halt(ending.error);
    }
    if (this.#expulsion) throw this.#expulsion;
    if (!this.#isRemoved) return;
    if (!this.#hasServed) throw finalError('removed', this.backbone.nodeId, this.directory.path);
    this.options.log.info('this node has been removed from its cluster');
  }

  get #goesOn(): boolean {
    return !this.options.signal.aborted && !this.#isRemoved && !this.#expulsion;
  }

  /**
   * Waits to open the files again, as after a crash: nothing that failed to be written or synced is trusted. Throws if
   * the disk is not to blame, or if a single node starts on damage, which no wait will mend.
   */
  async #halt(error: unknown): Promise<void> {
    const fault = describeFault(error);
    if (!fault) throw error;
    if (isDamage(error) && this.backbone.mode === 'single' && !this.#hasServed) {
      throw new Error(`${fault}. Put back a sound copy of the directory, or see \`tesela restore\`.`);
    }
    if (fault !== this.#fault) {
      this.options.log.error({ reason: fault }, 'halted until storage works again');
      this.entrance.listener.serve(refuser(haltedBy(fault)));
    }
    this.#fault = fault;
    await sleep(REOPEN_MS, undefined, { signal: this.options.signal }).catch(() => {});
  }

  /** Serves until a stop is requested, or until the engine ends by itself, which it returns. */
  async #runEngine(): Promise<Ending | undefined> {
    const { backbone, directory, entrance, access, address } = this;
    const { listener } = entrance;
    const { log, recentLog, version, testCommands, avoidsLeading, avoidsStoring, onReady } = this.options;
    const { nodeId, journal, peers, peerAddress, zone } = backbone;
    const engine = new Engine({
      nodeId,
      journal,
      peers,
      peerAddress,
      log,
      address,
      avoidsLeading,
      avoidsStoring,
      zone,
      directory: directory.statePath,
      newClusterId: backbone.mode === 'single' ? newClusterId() : undefined,
      openStorageThread,
      clock: systemClock,
      onServing: (outage) => gateway.setOutage(outage),
    });
    const gateway: Gateway = new Gateway({
      ...access,
      engine,
      backbone,
      directory,
      version,
      testCommands,
      log,
      recentLog,
      connections: listener,
    });
    const cutShort = new Deferred<undefined>();
    const over = Promise.race([engine.ended, this.#interrupted, cutShort.promise]);
    const [dispatcher, ready] = [new Dispatcher(gateway), new Deferred()];
    let isHolding = false;
    const waitingNotices = setInterval(() => {
      log.warn('waiting to catch up with the journal');
      if (isHolding || backbone.health.hasMajority) return;
      // This may take long, and meanwhile `status` should be able to ask why.
      isHolding = true;
      listener.serve(holdUntil(ready.promise, dispatcher));
    }, WAITING_NOTICE_MS);
    const removalChecks = setInterval(() => this.#finishRemovals(engine), REMOVAL_CHECK_MS);
    try {
      if (backbone.mode === 'single') checkWasAlone(engine.core.replica.saved, directory);
      const started = this.#start(engine).then(
        () => 'started' as const,
        (error) => {
          engine.core.haltOnFault(error);
          // The journal went away in the middle of the start, which begins again with a new engine.
          if (error instanceof CommandError && error.is('InterruptedDueToReplStateChange')) cutShort.resolve(undefined);
          return over;
        },
      );
      const isServing = (await Promise.race([started, over])) === 'started';
      clearInterval(waitingNotices);
      if (isServing) {
        this.#fault = undefined;
        if (isHolding) ready.resolve();
        else listener.serve(dispatcher);
        this.metrics?.report(gateway);
        log.info({ node: nodeId, address, dataDir: directory.path }, 'accepting clients');
        if (!this.#hasServed) {
          recentLog.endStartup();
          onReady(entrance.announce(address));
          // Not sooner: a changed flag voids the compiled code that Node's own modules load from.
          tuneHeap();
        }
        this.#hasServed = true;
      }
      const ending = await over;
      if (ending?.kind === 'removed') await this.#depart(engine, gateway);
      else if (!ending && isServing) await this.#drain(engine, gateway);
      // What a fork has acknowledged is nowhere else.
      else if (this.#expulsion) await engine.core.checkpoint();
      return ending;
    } finally {
      clearInterval(waitingNotices);
      clearInterval(removalChecks);
      this.metrics?.report(undefined);
      engine.close();
      // The errors of the commands that were cut short still reach their clients.
      await (this.#goesOn && !this.#fault ? sleep(FAREWELL_MS) : systemClock.turn());
      if (!this.#fault) listener.serve(undefined);
      gateway.close();
    }
  }

  async #start(engine: Engine): Promise<void> {
    const { adminVerifier } = this.options;
    await engine.start();
    if (adminVerifier) await ensureFirstUser(engine.core, adminVerifier);
  }

  async #drain(engine: Engine, gateway: Gateway): Promise<void> {
    const isCluster = this.backbone.mode === 'cluster';
    const warn = (error: Error) => this.options.log.warn({ reason: error.message }, 'could not hand over the ranges');
    // Without a majority there is nobody to hand over to, and the survivors will claim the ranges.
    if (isCluster) {
      await Promise.race([engine.membership.leave().catch(warn), sleep(HAND_OVER_MS_MAX, undefined, { ref: false })]);
    }
    await gateway.drain(isCluster);
    // If it fails, the node has halted and said why, and the journal has what was not saved.
    await Promise.allSettled([engine.core.checkpoint()]);
  }

  /** Its etcd member counts towards the majority until it is taken out, so the node does not stop before that. */
  async #depart(engine: Engine, gateway: Gateway): Promise<void> {
    engine.close();
    for (; this.#goesOn; await sleep(DEPARTURE_RETRY_MS)) await this.#takeOut(this.backbone.nodeId);
    this.#isRemoved = true;
    // The command that removed this node may be one of its own.
    await gateway.drain(false);
  }

  /** Completes a removal that the journal has recorded, in case the node that was making it died halfway. */
  #finishRemovals({ core }: Engine): void {
    for (const node of this.backbone.nodeIds) {
      if (core.state.members.get(node)?.standing === 'removed') void this.#takeOut(node);
    }
  }

  #takeOut(node: NodeId): Promise<void> {
    const warn = (error: Error) => this.options.log.warn({ node, reason: error.message }, 'could not finish a removal');
    return this.backbone.remove(node).catch(warn);
  }

  /** Takes another node's state if this one has none, has been left behind, or has found its own damaged. */
  async #mendState(last: Ending | undefined): Promise<void> {
    if (last?.kind === 'failed' && isDamage(last.error)) await this.#fetchState(0, this.backbone.nodeId);
    if (last?.kind !== 'stranded' && hasState(this.directory.statePath)) return;
    this.options.log.info('catching up from a snapshot of another node');
    const after = last?.kind === 'stranded' ? last.position : 0;
    while (this.#goesOn && !(await this.#fetchState(after))) await sleep(SNAPSHOT_RETRY_MS);
  }

  /** Returns whether some node gave it. */
  async #fetchState(after: number, damaged?: NodeId): Promise<boolean> {
    const { backbone, directory, options } = this;
    for (const donor of await backbone.donors()) {
      try {
        const installed = fetchState(directory.statePath, after, donor, backbone.peers, systemClock, damaged);
        await Promise.race([installed, this.#interrupted]);
        if (damaged) options.log.warn({ donor }, 'replaced the damaged store; copying its data again');
        return true;
      } catch (error) {
        if (describeFault(error)) throw error;
        options.log.warn({ donor, reason: (error as Error).message }, 'could not fetch a snapshot');
        backbone.peers.disconnect(donor);
      }
    }
    return false;
  }
}
