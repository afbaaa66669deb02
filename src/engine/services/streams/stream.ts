import { randomBytes } from 'node:crypto';
import type { Doc } from '../../base/bson/document.js';
import type { Reservation } from '../../base/structures/memory-pool.js';
import { countWhile } from '../../base/structures/sorted.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import type { Operation } from '../../base/time/operation.js';
import type { ReadCore } from '../../cluster/core.js';
import { BatchBuilder } from '../../execution/reads/batch.js';
import type { StoredEvent } from '../../storage/history/events/event.js';
import type { Page } from '../../storage/history/events/selection.js';
import {
  comparePositions,
  endOf,
  justBefore,
  type Position,
  positionBefore,
  type Token,
} from '../../storage/history/token.js';
import { readPage } from '../placement/pages.js';
import { BATCH_BYTES, BatchTimer } from './batch-timer.js';
import type { CopyProgress } from './copy-progress.js';
import { EventBatcher } from './events/event-batcher.js';
import { Presenter } from './events/presenter.js';
import { type Loss, lossAhead, readPageBefore } from './losses.js';
import type { StreamPlan } from './plan.js';
import { lagOf, type StreamClient, type StreamReport } from './report.js';
import { Copy } from './snapshot/copy.js';
import { Waiter } from './waking/waiter.js';
import type { Waiters } from './waking/waiters.js';

export interface StreamBatch {
  readonly events: readonly Doc[];
  /** Resuming from it gives exactly the events that this batch and those before it did not. */
  readonly resumeToken: Doc;
  /** The stream has been invalidated, and this is its last batch. */
  readonly isLast: boolean;
}

/** For a stream that passes events on, or some of their fields, which costs little more than reading the clock. */
const PLAIN_EVENTS_PER_CLOCK_READING = 64;

/** One open change stream. It holds a position and at most one event, so a slow reader costs next to nothing. */
export class ChangeStream {
  readonly id: string;
  client: StreamClient = { address: undefined, appName: undefined };
  /** The one that last asked for a batch. */
  connection: { readonly isClosed: boolean } | undefined;
  /** Everything up to here has been dealt with. It moves only across a page that was read from it. */
  #position!: Position;
  /** What is left of a page, for as long as memory is not needed. */
  #page: WeakRef<Page> | undefined;
  #pageLoadedAt: ClusterTime | undefined;
  readonly #waiter: Waiter;
  #closedBy: Error | undefined;
  #eventCount = 0;
  #isAsked = false;
  readonly #openedMs: number;
  #batcher!: EventBatcher;
  #copy: Copy | undefined;
  #loss: Loss | undefined;

  constructor(
    protected readonly core: ReadCore,
    protected readonly waiters: Waiters,
    private readonly plan: StreamPlan,
    start: Token,
    progress: CopyProgress | undefined,
  ) {
    this.id = `${core.nodeId}-${randomBytes(4).toString('hex')}`;
    this.#openedMs = core.clock.wallMs();
    this.#waiter = new Waiter(plan);
    this.startAt(start, progress);
  }

  /** Only before the first event has been read. */
  protected startAt(start: Token, progress: CopyProgress | undefined): void {
    const { core, plan } = this;
    this.#position = positionBefore(start);
    const bookmarks = { clusterId: core.state.head.clusterId, reader: start.reader, query: plan.live?.digest };
    this.#batcher = new EventBatcher(plan, { ...start, query: bookmarks.query }, bookmarks);
    this.#copy = progress && new Copy(core, plan, this.#batcher, progress, start.time);
    this.#loss = lossAhead(core, plan.scope, start.time);
  }

  get isClosed(): boolean {
    return this.#closedBy !== undefined;
  }

  /** What it holds besides its compiled pipeline. */
  get heldBytes(): number {
    return this.plan.selection.heldBytes + this.#batcher.heldBytes;
  }

  report(): StreamReport {
    const { nodeId: node, replica, state } = this.core;
    const { consumer, partition } = this.plan.features;
    const isWaiting = this.#waiter.resume !== undefined && !this.#waiter.isWoken;
    const position = isWaiting ? replica.time : Math.min(this.#position.time, replica.time);
    return {
      id: this.id,
      node,
      scope: this.plan.scope.name,
      consumer,
      partition,
      client: this.client,
      openedMs: this.#openedMs,
      state: isWaiting ? 'waiting' : this.#copy?.isUnderWay ? 'copying' : this.#isAsked ? 'reading' : 'idle',
      eventCount: this.#eventCount,
      position,
      ...lagOf(state, position, consumer),
    };
  }

  /** Returns as soon as it has any events, and otherwise after `waitMs`. */
  async next(countMax: number, waitMs = this.waiters.defaultWaitMs, reservation?: Reservation): Promise<StreamBatch> {
    const batcher = this.#batcher;
    const batch = new BatchBuilder(countMax, reservation);
    this.#isAsked = true;
    try {
      await this.#fill(batch, new BatchTimer(this.core, waitMs));
    } finally {
      this.#isAsked = false;
    }
    this.#eventCount += batch.count;
    if (batch.bytes > BATCH_BYTES) void this.#openNextPage();
    return { events: batch.documents, resumeToken: batcher.resumeToken(batch, this.#position), isLast: batcher.isOver };
  }

  /** Fails a batch that is waiting, and all later ones. */
  close(error: Error): void {
    this.#closedBy = error;
    this.waiters.remove(this.#waiter);
  }

  /**
   * No event is lost, because the position moves in only two ways: across events that have been read from history and
   * put in a batch, and across a stretch in which every event was shown not to concern this stream.
   */
  async #fill(batch: BatchBuilder, timer: BatchTimer): Promise<void> {
    this.#takeOffered(batch);
    while (!batch.isFull && !this.#batcher.isOver) {
      this.#checkOpen();
      const dueCopy = this.#copy?.isDueAt(this.#position) ? this.#copy : undefined;
      if (!dueCopy && comparePositions(this.#position, endOf(this.core.replica.time)) >= 0) {
        const leftMs = timer.waitLeftMs(batch);
        if (leftMs <= 0) return;
        await this.waiters.wait(this.#waiter, leftMs);
        this.#takeOffered(batch);
        timer.noteWoken();
        continue;
      }
      if (timer.isUp(batch, this.#copy?.isUnderWay ?? false)) return;
      // A read always follows, so that each batch makes progress however busy the node is.
      const turn = timer.giveWay(this.#takeHistoryReadAt());
      if (turn) await turn.then(() => this.#checkOpen());
      try {
        await (dueCopy?.send(this.#position.time, batch) ?? this.#readPage(batch, timer.operation));
      } catch (error) {
        // The events before the failure are delivered first, and the next batch meets it again.
        if (batch.count === 0) throw error;
        return;
      }
    }
  }

  /** Moves up to the first event that its subscription has been handed, if any, and keeps those as the next page. */
  #takeOffered(batch: BatchBuilder): void {
    const page = this.waiters.takePage(this.#waiter, this.#position);
    if (!page || this.#loss || this.#copy?.isUnderWay) return;
    const [first] = page.events;
    const quietThrough = first ? justBefore(first) : page.through;
    const isAhead = comparePositions(quietThrough, this.#position) > 0;
    if (isAhead && this.#batcher.reach(quietThrough, batch)) this.#position = quietThrough;
    this.#page = first && new WeakRef(page);
  }

  /** When it last loaded a page, once for each page, and only while it is behind the live tail. */
  #takeHistoryReadAt(): ClusterTime | undefined {
    const loadedAt = this.#pageLoadedAt;
    this.#pageLoadedAt = undefined;
    return this.#position.time < this.core.replica.history.tail.after ? loadedAt : undefined;
  }

  protected checkNotClosed(): void {
    if (this.#closedBy) throw this.#closedBy;
    this.core.checkServing();
  }

  #checkOpen(): void {
    this.checkNotClosed();
    this.core.replica.history.checkHeld(this.#position);
  }

  #nextPage(): Page | Promise<Page> {
    const { core, plan } = this;
    this.#pageLoadedAt = core.replica.time;
    if (this.#loss) return readPageBefore(this.#loss, core, this.#position, plan.selection);
    return readPage(core, this.#position, plan.selection);
  }

  /** Reads the next page from this node's disk while the client reads a full batch, unless others are writing. */
  async #openNextPage(): Promise<void> {
    const { clock, replica } = this.core;
    await clock.turn();
    const isQuiet = !this.#isAsked && this.#pageLoadedAt === replica.time;
    if (!isQuiet || this.#page || this.#loss || this.#position.time >= replica.history.tail.after) return;
    try {
      this.#checkOpen();
      const page = replica.history.read(this.#position, this.plan.selection);
      this.#page = page && new WeakRef(page);
    } catch {
      // The next batch meets the same failure, and has a client to tell.
    }
  }

  /** Ends when the page does, the batch is full or the operation must pause. */
  async #readPage(batch: BatchBuilder, operation: Operation): Promise<void> {
    const batcher = this.#batcher;
    const page = this.#page?.deref() ?? (await this.#nextPage());
    const { events } = page;
    const presenter = new Presenter(this.core, this.plan);
    const stride = this.plan.pipeline.isLinear && !this.plan.live ? PLAIN_EVENTS_PER_CLOCK_READING : 1;
    const first = countWhile(events, (event) => comparePositions(event, this.#position) <= 0);
    for (let at = first; at < events.length; at++) {
      const event = events[at] as StoredEvent;
      // A rename within the scope comes twice, once for each name.
      if (comparePositions(event, this.#position) <= 0) continue;
      let isDone = batcher.reach(event, batch);
      if (isDone && this.#copy?.admits(event) !== false) {
        if (presenter.needsLookup(event)) await presenter.lookUp(events, at);
        isDone = batcher.offer(event, presenter, batch);
      }
      if (isDone) this.#position = { time: event.time, index: event.index };
      const isLate = (at - first + 1) % stride === 0 && operation.mustPause;
      if (!isDone || batch.isFull || batcher.isOver || isLate) {
        this.#page = new WeakRef(page);
        return;
      }
    }
    this.#page = undefined;
    if (batcher.reach(page.through, batch)) this.#position = page.through;
  }
}
