import { CommandError } from '../base/errors.js';
import { describeFault } from '../base/faults.js';
import type { Log } from '../base/log.js';
import { Origins } from '../base/origin.js';
import type { NodeId, Peers } from '../base/peers.js';
import { atOnce, type Sliced } from '../base/structures/sliced.js';
import type { Clock } from '../base/time/clock.js';
import { Scheduler } from '../base/time/scheduler.js';
import { ApplyLoop } from '../storage/apply/apply-loop.js';
import { Replica } from '../storage/apply/replica.js';
import type { OpenStorageThread } from '../storage/checkpoint/storage-thread.js';
import type { StoredEvent } from '../storage/history/events/event.js';
import { logSchemaChange } from '../storage/history/schema-log.js';
import type { Journal, JournalEntry } from '../storage/journal/journal.js';
import type { JournalRecord, Step } from '../storage/journal/record.js';
import { JournalWriter } from '../storage/journal/writer.js';
import type { ClusterState } from '../storage/state/cluster-state.js';
import { Barrier } from './barrier.js';
import type { LocalCore } from './core.js';
import { Links } from './links.js';
import { Timekeeper } from './timekeeper.js';

export interface NodeOptions {
  readonly nodeId: NodeId;
  /** Where the store and history are. */
  readonly directory: string;
  /** Sixteen upper-case hex digits. Founds a cluster if the directory holds no state. */
  readonly newClusterId?: string | undefined;
  readonly journal: Journal;
  readonly peers: Peers;
  readonly openStorageThread: OpenStorageThread;
  readonly clock: Clock;
  readonly log: Log;
}

/** Why a node cannot go on as it is. */
export type Ending =
  | { readonly kind: 'stranded'; readonly position: number }
  | { readonly kind: 'removed' }
  | { readonly kind: 'failed'; readonly error: unknown };

export interface NodeListener {
  event(event: StoredEvent): void;
  step(step: Step): void;
  applied(record: JournalRecord, replica: Replica): void;
  /** The node has stopped serving, with this error, or serves again. */
  serving(outage: CommandError | undefined): void;
  /** The node has closed itself. */
  ended(ending: Ending): void;
}

/** What clients hear from a node that its disk has halted. Drivers wait, retry and resume on this code. */
export const haltedBy = (fault: string): CommandError =>
  new CommandError('ShutdownInProgress', `This node has halted until its storage works again: ${fault}`);

export const BEAT_MS = 150;
/** Longer than an election of etcd's. Counted in beats, so that a pause of this process is not taken for it. */
const UNHEARD_BEATS_MAX = 4000 / BEAT_MS;

/** Ties a replica to the journal: follows it, writes to it, and knows when it has lost it. */
export class Node implements LocalCore {
  readonly nodeId: NodeId;
  readonly clock: Timekeeper;
  readonly scheduler: Scheduler;
  readonly log: Log;
  readonly replica: Replica;
  readonly state: ClusterState;
  readonly writer: JournalWriter;
  readonly links: Links;
  readonly origins: Origins;
  readonly #barrier: Barrier;
  readonly #loop: ApplyLoop;
  #outage: CommandError | undefined;
  #unheardBeats = 0;
  #isClosed = false;
  #unfollow: (() => void) | undefined;

  constructor(
    private readonly options: NodeOptions,
    private readonly listener: NodeListener,
  ) {
    const { nodeId, directory, newClusterId, journal, peers, clock, log } = options;
    this.nodeId = nodeId;
    this.log = log;
    this.replica = new Replica(nodeId, directory, newClusterId, {
      event: (event) => {
        logSchemaChange(log, event);
        listener.event(event);
      },
      step: (step) => listener.step(step),
      record: (record, verdicts) => {
        this.writer.observe(record, verdicts);
        if (record.incarnation === this.writer.incarnation) this.#hearSelf();
        listener.applied(record, this.replica);
      },
    });
    this.state = this.replica.state;
    this.clock = new Timekeeper(clock, this.state, log);
    this.scheduler = new Scheduler(this.clock, (job, error) => this.#reportJobFailure(job, error));
    const fail = (error: unknown) => this.#end({ kind: 'failed', error });
    this.replica.checkpointer.startThread(options.openStorageThread, fail);
    this.#loop = new ApplyLoop(this.scheduler, this.replica.checkpointer, fail);
    this.writer = new JournalWriter(
      nodeId,
      journal,
      this.clock,
      log,
      () => this.state.members.get(nodeId)?.incarnation,
    );
    this.origins = new Origins(nodeId, this.writer.incarnation, () => this.replica.time);
    this.links = new Links(nodeId, peers, this.state.members, log, () => !this.#outage);
    this.#barrier = new Barrier(this, journal);
  }

  get outage(): CommandError | undefined {
    return this.#outage;
  }

  follow(): void {
    const { journal, peers } = this.options;
    peers.serve((request) =>
      this.links.service.answer(request).catch((error) => {
        if (!this.haltOnFault(error)) this.log.warn({ err: error }, 'a request from another node failed');
        throw error;
      }),
    );
    this.#unfollow = journal.follow(this.state.head.applied, {
      deliver: (entries) => {
        for (const entry of entries) this.#loop.add(this.#apply(entry), entry.record.length);
      },
      stranded: () => {
        const end = () => this.#end({ kind: 'stranded', position: this.state.head.applied.position });
        this.#loop.add(atOnce(end), 0);
      },
      failed: (error) => this.#end({ kind: 'failed', error }),
    });
  }

  barrier(): Promise<void> {
    return this.#barrier.wait();
  }

  confirmMajority(): Promise<void> {
    return this.#barrier.throughJournal();
  }

  checkServing(): void {
    if (this.#outage) throw this.#outage;
  }

  async checkpoint(): Promise<void> {
    const { checkpointer } = this.replica;
    await checkpointer.idle;
    await this.#loop.run(checkpointer.begin());
    await checkpointer.idle;
    if (this.#isClosed) throw this.#outage;
  }

  async change<T>(action: (replica: Replica) => T): Promise<T> {
    // Waiting here first spares the loop most of the wait, during which it could apply nothing.
    await this.replica.checkpointer.idle;
    return this.changeInSlices(function* (replica) {
      yield* replica.checkpointer.wait();
      return action(replica);
    });
  }

  async betweenRecords<T>(read: () => T): Promise<T> {
    // A read that fails has changed nothing, so it fails its caller and not the node.
    return this.#loop.run(atOnce(() => ({ result: (async () => read())() }))).then(({ result }) => result);
  }

  changeInSlices<T>(work: (replica: Replica) => Sliced<T>): Promise<T> {
    return this.#loop.run(work(this.replica));
  }

  haltOnFault(error: unknown): CommandError | undefined {
    // Work that outlives the node fails on its closed store, and its client must be told to try another node.
    if (this.#isClosed) return this.#outage;
    if (!describeFault(error)) return undefined;
    this.#end({ kind: 'failed', error });
    return this.#outage;
  }

  /** A node hears its own tick twice a second for as long as it has the journal. */
  async beat(): Promise<void> {
    this.links.beat();
    // Its tick may be waiting behind a large commit.
    if (this.#loop.isBusy) return;
    if (++this.#unheardBeats < UNHEARD_BEATS_MAX || this.#outage) return;
    this.log.warn({}, 'cut off from the journal; refusing clients until it is back');
    const message =
      'This node is cut off from a majority of its cluster. A write in progress may or may not be applied.';
    this.#suspend(new CommandError('InterruptedDueToReplStateChange', message));
    // The journal may be gone for good, and then this disk is what the cluster is recovered from.
    await this.checkpoint();
  }

  /** Leaves the disk as a crash would. Whatever came after the last checkpoint is still in the journal. */
  close(outage = new CommandError('ShutdownInProgress', 'This node is shutting down')): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.scheduler.stop();
    this.#unfollow?.();
    this.options.peers.serve(undefined);
    this.#loop.stop(outage);
    this.#suspend(outage);
    this.writer.close();
    this.replica.close();
  }

  *#apply(entry: JournalEntry): Sliced {
    yield* this.replica.apply(entry, this.writer.recognize(entry.record));
    if (this.state.members.get(this.nodeId)?.standing === 'removed') this.#end({ kind: 'removed' });
  }

  /** In an outage every job fails for the reason that the log has given already. */
  #reportJobFailure(job: string, error: unknown): void {
    if (this.haltOnFault(error) || (error instanceof CommandError && this.#outage)) return;
    this.log.warn({ job, err: error }, 'a background job failed');
  }

  #hearSelf(): void {
    this.#unheardBeats = 0;
    if (!this.#outage) return;
    this.log.info({}, 'the journal is back');
    this.#outage = undefined;
    this.writer.resume();
    this.listener.serving(undefined);
  }

  #suspend(outage: CommandError): void {
    this.#outage = outage;
    this.writer.refuse(outage);
    this.replica.appliedTime.failWaiters(outage);
    this.replica.appliedPosition.failWaiters(outage);
    this.listener.serving(outage);
  }

  #end(ending: Ending): void {
    if (this.#isClosed) return;
    const fault = ending.kind === 'failed' && describeFault(ending.error);
    this.close(fault ? haltedBy(fault) : undefined);
    this.listener.ended(ending);
  }
}
