import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { ObjectId } from '../../engine/base/bson/value.js';
import { CommandError } from '../../engine/base/errors.js';
import type { Engine } from '../../engine/engine.js';
import { type AccessOptions, Guard } from '../access/guard.js';
import { Logins } from '../access/logins.js';
import type { Backbone } from '../backbone/backbone.js';
import type { DataDirectory } from '../data-directory.js';
import { CommandStatistics } from '../statistics/command-statistics.js';
import { Rates } from '../statistics/rates.js';
import { SlowLog } from '../statistics/slow-log.js';
import type { RecentLog } from '../system/recent-log.js';
import type { Connection } from '../wire/connection.js';
import { membershipKey } from '../wire/topology.js';
import { FailPoints } from './fail-points.js';
import { Cursors } from './running/cursors.js';
import { RollCall } from './running/roll-call.js';
import { RunningCommands } from './running/running-commands.js';
import { StreamDirectory } from './running/stream-directory.js';

export interface GatewayOptions extends AccessOptions {
  readonly engine: Engine;
  readonly backbone: Backbone;
  readonly directory: DataDirectory;
  readonly version: string;
  readonly testCommands: boolean;
  readonly log: Logger;
  readonly recentLog: RecentLog;
  readonly connections: { readonly openCount: number; readonly availableCount: number; readonly acceptedCount: number };
}

/** How long a stopping node waits for commands and transactions to end. */
const DRAIN_MS_MAX = 5000;
/** How long no work must arrive before the drivers count as having moved to other nodes. */
const DRAIN_QUIET_MS = 250;
/** How long a stopping node waits for a busy driver to take in that it is stopping. */
const DRIVERS_MS_MAX = 2000;
const DRAIN_POLL_MS = 10;
const MEMBERSHIP_POLL_MS = 200;

/** What a node's clients share: its engine, its cursors, and whether it is taking work. */
export class Gateway {
  readonly cursors = new Cursors();
  readonly streams: StreamDirectory;
  readonly rollCall: RollCall;
  readonly running: RunningCommands;
  readonly rates: Rates;
  readonly statistics: CommandStatistics;
  readonly slowLog: SlowLog;
  readonly guard: Guard;
  readonly logins: Logins;
  readonly failPoints: FailPoints | undefined;
  readonly processId = new ObjectId(randomBytes(12));
  /** Rises whenever the answer to `hello` changes. */
  topologyCounter = 0n;
  readonly topologyWatchers = new Set<() => void>();
  /** Commands in progress, and begun in all, not counting drivers' monitoring. */
  runningCount = 0;
  startedCount = 0;
  sentEventCount = 0;
  #membershipWatch: NodeJS.Timeout | undefined;
  #outage: CommandError | undefined;
  #draining: CommandError | undefined;
  /** The connections on which drivers' monitors were told of the drain. A driver closes one when it has heard. */
  readonly #toldMonitors = new Set<Connection>();
  #isDrainKnown = false;

  constructor(readonly options: GatewayOptions) {
    this.streams = new StreamDirectory(options.engine.core, this.cursors);
    this.rollCall = new RollCall(options.engine.core, this.cursors);
    this.rates = new Rates(options.engine.tally);
    this.statistics = new CommandStatistics(options.engine.core.state.catalog);
    this.slowLog = new SlowLog(options.log);
    this.running = new RunningCommands(options.engine.core, this.cursors);
    this.guard = new Guard(options.engine.core.state.accounts, options);
    this.logins = new Logins(options.engine.core, this.guard);
    this.failPoints = options.testCommands ? new FailPoints() : undefined;
  }

  /** What turns a driver away from this node. While it drains, other commands still run. */
  get refusal(): CommandError | undefined {
    return this.#outage ?? this.#draining;
  }

  checkWelcoming(): void {
    if (this.refusal) throw this.refusal;
  }

  /**
   * Throws if the answer to `hello` is that the client should go elsewhere. A driver that has yet to hear of a drain
   * may be opening a connection for a command that it would not retry, so those are still let in.
   *
   * @param isMonitor Whether the client has asked before, and is watching for a change.
   */
  checkHandshake(connection: Connection, isMonitor: boolean): void {
    if (!this.refusal || connection.isHealthProbe) return;
    if (this.#outage || this.#isDrainKnown) throw this.refusal;
    if (!isMonitor) return;
    this.#toldMonitors.add(connection);
    throw this.refusal;
  }

  setOutage(outage: CommandError | undefined): void {
    this.#outage = outage;
    this.#announce(outage);
  }

  /** From now on, drivers that wait in `hello` hear when the replica set's members or its primary change. */
  watchMembership(): void {
    if (this.#membershipWatch) return;
    const { core } = this.options.engine;
    let known = membershipKey(core);
    this.#membershipWatch = setInterval(() => {
      if (known === membershipKey(core)) return;
      known = membershipKey(core);
      this.#announce(undefined);
    }, MEMBERSHIP_POLL_MS).unref();
  }

  /** Sends drivers elsewhere, and waits for the work in hand. */
  async drain(hasOtherNodes: boolean): Promise<void> {
    this.#draining = new CommandError('ShutdownInProgress', 'This node is shutting down');
    if (hasOtherNodes && this.cursors.streamCount > 0) {
      // A driver kills a failed cursor before it resumes, and to do so waits up to 30 s for a node that it
      // believes is down. So streams are sent away first, by an error that says nothing against the node.
      this.cursors.failStreams(new CommandError('RetryChangeStream', 'This node is about to shut down'));
      await sleep(DRAIN_QUIET_MS);
    }
    this.#announce(this.#draining);
    if (hasOtherNodes) await this.#awaitDrivers();
    this.#isDrainKnown = true;
    const startedMs = performance.now();
    for (let quietSinceMs = startedMs, seen = this.startedCount; performance.now() - startedMs < DRAIN_MS_MAX; ) {
      await sleep(DRAIN_POLL_MS);
      if (seen !== this.startedCount) [seen, quietSinceMs] = [this.startedCount, performance.now()];
      const isIdle = this.runningCount === 0 && this.options.engine.transactions.openCount === 0;
      if (isIdle && (!hasOtherNodes || performance.now() - quietSinceMs > DRAIN_QUIET_MS)) return;
    }
  }

  close(): void {
    clearInterval(this.#membershipWatch);
    this.cursors.close();
    this.rates.close();
  }

  /** Resolves when the drivers have heard of the drain, and the connections that they had begun have arrived. */
  async #awaitDrivers(): Promise<void> {
    const giveUpAtMs = performance.now() + DRIVERS_MS_MAX;
    do await sleep(DRAIN_POLL_MS);
    while ([...this.#toldMonitors].some(({ isClosed }) => !isClosed) && performance.now() < giveUpAtMs);
    if (this.options.connections.openCount > 0 || this.#toldMonitors.size > 0) await sleep(DRAIN_QUIET_MS);
  }

  #announce(refusal: CommandError | undefined): void {
    this.topologyCounter++;
    for (const wake of this.topologyWatchers) wake();
    if (refusal) this.cursors.failStreams(refusal);
  }
}
