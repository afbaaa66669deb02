import type { CommandError } from './base/errors.js';
import { Deferred } from './base/structures/deferred.js';
import type { Operation } from './base/time/operation.js';
import { Admission } from './cluster/admission.js';
import { StateDonor } from './cluster/catch-up.js';
import { CHECKPOINT_MS_MIN, Checkpoints } from './cluster/checkpoints.js';
import type { UpkeepCore } from './cluster/core.js';
import { Membership } from './cluster/membership.js';
import { BEAT_MS, type Ending, Node, type NodeOptions } from './cluster/node.js';
import { TICK_MS, Ticker } from './cluster/ticker.js';
import { Indexes } from './execution/schema/indexes.js';
import { Transactions } from './execution/transactions/transactions.js';
import { Evictor } from './execution/writes/commit/eviction.js';
import { Locks, ownerOf } from './execution/writes/commit/locks.js';
import type { WriteServices } from './execution/writes/commit/services.js';
import { deleteExpired } from './execution/writes/expiry.js';
import { PendingIntents } from './execution/writes/intents.js';
import { Outputs } from './execution/writes/output/outputs.js';
import { WriteRouter } from './execution/writes/router.js';
import { Backups } from './services/backup/backups.js';
import { type UndoReport, type UndoRequest, undo } from './services/history/undo/undo.js';
import { Balancer } from './services/placement/balancer.js';
import { Ranges } from './services/placement/ranges.js';
import { Reconciler } from './services/placement/reconciler.js';
import { SCRUB_MS, Scrubber } from './services/placement/scrubber.js';
import { serveHeldData } from './services/placement/serving.js';
import { Splitter } from './services/placement/splitter.js';
import type { ChangeStream } from './services/streams/stream.js';
import { openStream, type StreamRequest } from './services/streams/streams.js';
import { Waiters } from './services/streams/waking/waiters.js';
import { EventTally } from './storage/history/tally.js';

export interface EngineOptions extends NodeOptions {
  /** Where clients, and other nodes, reach this one. */
  readonly address: string;
  readonly peerAddress: string;
  readonly avoidsLeading?: boolean;
  readonly avoidsStoring?: boolean;
  readonly zone?: string | undefined;
  /** Told when the node stops serving, with the error that its work fails with, and when it serves again. */
  readonly onServing?: (outage: CommandError | undefined) => void;
}

/** A node that has no room for a write of this size counts as refusing writes. */
const PROBE_BYTES = 1024 * 1024;
const CHORE_MS = 1000;
const RARE_CHORE_MS = 10_000;

/** One node's database: its services, and the background work that keeps them. */
export class Engine {
  readonly writes: WriteRouter;
  readonly transactions: Transactions;
  readonly indexes: Indexes;
  readonly outputs: Outputs;
  readonly ranges: Ranges;
  readonly membership: Membership;
  readonly backups: Backups;
  readonly tally = new EventTally();
  readonly #ended = new Deferred<Ending>();
  readonly #node: Node;
  readonly #writeServices: WriteServices;
  readonly #waiters: Waiters;
  readonly #locks: Locks;
  readonly #admission: Admission;
  readonly #stateDonor: StateDonor;
  readonly #reconciler: Reconciler;
  readonly #ticker: Ticker;

  /** Opens the state directory. Nothing runs until `start`. */
  constructor(options: EngineOptions) {
    const { address, peerAddress, avoidsStoring = false, journal, onServing } = options;
    const avoidsLeading = options.avoidsLeading || avoidsStoring;
    const core = new Node(options, {
      event: (event) => this.tally.count(event),
      step: (step) => typeof step.outcome === 'string' && this.#locks.finish(ownerOf(step)),
      applied: (record, replica) => {
        this.#ticker.observe();
        this.backups.source.observe(record, replica);
      },
      serving: (outage) => {
        if (outage) this.#locks.releaseAll();
        onServing?.(outage);
      },
      ended: (ending) => this.#ended.resolve(ending),
    });
    const pending = new PendingIntents();
    this.#node = core;
    this.#waiters = new Waiters(core);
    this.#locks = new Locks(core, pending);
    this.#admission = new Admission(core);
    this.backups = new Backups(core);
    this.#stateDonor = new StateDonor(core);
    this.#reconciler = new Reconciler(core, this.#admission);
    serveHeldData(core);
    this.#ticker = new Ticker(core, journal, () => this.#stateDonor.neededFrom);
    const services = { core, pending, locks: this.#locks, admission: this.#admission, evictor: new Evictor(core) };
    this.#writeServices = services;
    this.writes = new WriteRouter(services);
    this.transactions = new Transactions(services);
    this.indexes = new Indexes(core, this.#admission);
    this.outputs = new Outputs(core, this.writes);
    this.ranges = new Ranges(core);
    this.membership = new Membership(
      core,
      { address, peerAddress, avoidsLeading, avoidsStoring, zone: options.zone },
      () => this.#stateDonor.neededFrom,
    );
  }

  get core(): UpkeepCore {
    return this.#node;
  }

  /** Why users' writes are refused, if they are. */
  get writeRefusal(): string | undefined {
    try {
      this.#admission.admit(PROBE_BYTES, false);
      return undefined;
    } catch (error) {
      return (error as Error).message;
    }
  }

  /** Resolves if the engine closes itself. A stranded node fetches newer state and opens a new engine. */
  get ended(): Promise<Ending> {
    return this.#ended.promise;
  }

  /** Resolves once the node has caught up and is live, however long the journal is away. Rejects if it closes first. */
  async start(): Promise<void> {
    this.#node.follow();
    await this.membership.announce('joining');
    await this.#reconciler.reportLacks();
    this.#startUpkeep();
    await this.#reconciler.catchUp();
    await this.membership.introduce();
    await this.membership.announce('live');
    this.#startChores();
  }

  undo(request: UndoRequest, operation: Operation): Promise<UndoReport> {
    return undo(this.#writeServices, request, operation);
  }

  openStream(request: StreamRequest): Promise<ChangeStream> {
    return openStream(this.#node, this.#waiters, request);
  }

  /** Without a checkpoint first, this is a crash. */
  close(): void {
    this.#node.close();
  }

  /** What a node needs even while it copies its data. */
  #startUpkeep(): void {
    const node = this.#node;
    const { scheduler } = node;
    const checkpoints = new Checkpoints(node);
    scheduler.every(BEAT_MS, 'beat', () => node.beat());
    scheduler.every(TICK_MS, 'tick', () => this.#ticker.tick());
    scheduler.every(CHECKPOINT_MS_MIN, 'checkpoint', () => checkpoints.takeIfDue());
    scheduler.every(TICK_MS, 'tidy', async () => {
      while (await node.changeInSlices((replica) => replica.tidy())) await scheduler.yield();
    });
    scheduler.every(CHORE_MS, 'keep backups', () => this.backups.upkeep());
    scheduler.every(CHORE_MS, 'expire', () => {
      this.transactions.expire();
      this.#admission.expire();
      this.#stateDonor.endIfIdleFor();
    });
  }

  #startChores(): void {
    const node = this.#node;
    const { scheduler } = node;
    const [balancer, splitter, scrubber] = [new Balancer(node), new Splitter(node), new Scrubber(node)];
    scheduler.every(TICK_MS, 'claim ranges', () => this.membership.claimOrphans());
    scheduler.every(TICK_MS, 'sweep locks', () => this.#locks.sweep());
    scheduler.every(TICK_MS, 'trim the journal', () => this.#ticker.trim());
    scheduler.every(TICK_MS, 'balance', () => balancer.step());
    scheduler.every(BEAT_MS, 'copy and release', async () => {
      while (await this.#reconciler.reconcile());
    });
    scheduler.every(CHORE_MS, 'check the clock', () => node.clock.report());
    scheduler.every(SCRUB_MS, 'check the store', () => scrubber.checkStore());
    scheduler.every(SCRUB_MS, 'check history', () => scrubber.checkHistory());
    scheduler.every(CHORE_MS, 'delete by TTL', () => deleteExpired(node, this.writes));
    scheduler.every(CHORE_MS, 'split ranges', () => splitter.step());
    scheduler.every(CHORE_MS, 'drop abandoned indexes', () => this.indexes.dropAbandoned());
    scheduler.every(RARE_CHORE_MS, 'drop abandoned outputs', () => this.outputs.dropAbandoned());
  }
}
