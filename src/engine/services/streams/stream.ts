import { randomBytes } from 'node:crypto';
import type { Doc } from '../../base/bson/document.js';
import type { Reservation } from '../../base/structures/memory-pool.js';
import { countWhile } from '../../base/structures/sorted.js';
import { sleep } from '../../base/time/clock.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import type { Core } from '../../cluster/core.js';
import { BatchBuilder } from '../../execution/reads/batch.js';
import type { StoredEvent } from '../../storage/history/event.js';
import type { Page } from '../../storage/history/selection.js';
import { comparePositions, endOf, type Position, positionBefore, type Token } from '../../storage/history/token.js';
import { readPage } from '../placement/pages.js';
import { EventBatcher } from './event-batcher.js';
import { type Loss, lossAhead, readPageBefore } from './losses.js';
import type { StreamPlan } from './plan.js';
import { Presenter } from './presenter.js';
import { lagOf, type StreamClient, type StreamReport } from './report.js';
import { Copy } from './snapshot/copy.js';
import type { CopyProgress } from './snapshot/progress.js';
import type { Waiters } from './waiters.js';

export interface StreamBatch {
  readonly events: readonly Doc[];
  /** Resuming from it gives exactly the events that this batch and those before it did not. */
  readonly resumeToken: Doc;
  /** The stream has been invalidated, and this is its last batch. */
  readonly isLast: boolean;
}

/** However short its wait, a batch may search this long before it returns empty, with an advanced token. */
const SEARCH_MS_MIN = 250;
/** A stream that is catching up lets others run this often. */
const SLICE_MS = 1;
/** Nothing else runs while a reply is written, so a batch ends at the first page that takes it past either bound. */
const BATCH_BYTES = 1024 * 1024;
const BATCH_MS = 8;
/** On a node that is being written to, it also rests this long for each page of history. */
const REST_MS = 2;
const EVENTS_PER_CLOCK_READING = 64;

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
  #interrupt: ((error: Error) => void) | undefined;
  #closedBy: Error | undefined;
  #eventCount = 0;
  #isAsked = false;
  readonly #openedMs: number;
  #batcher!: EventBatcher;
  #copy: Copy | undefined;
  #loss: Loss | undefined;

  constructor(
    protected readonly core: Core,
    protected readonly waiters: Waiters,
    private readonly plan: StreamPlan,
    start: Token,
    progress: CopyProgress | undefined,
  ) {
    this.id = `${core.nodeId}-${randomBytes(4).toString('hex')}`;
    this.#openedMs = core.clock.wallMs();
    this.startAt(start, progress);
  }

  /** Only before the first event has been read. */
  protected startAt(start: Token, progress: CopyProgress | undefined): void {
    const { core, plan } = this;
    this.#position = positionBefore(start);
    this.#batcher = new EventBatcher(plan, start, { clusterId: core.state.head.clusterId, reader: start.reader });
    this.#copy = progress && new Copy(core, plan, this.#batcher, progress, start.time);
    this.#loss = lossAhead(core, plan.scope, start.time);
  }

  get isClosed(): boolean {
    return this.#closedBy !== undefined;
  }

  report(): StreamReport {
    const { nodeId: node, replica, state } = this.core;
    const { consumer, partition } = this.plan.features;
    const isWaiting = this.#interrupt !== undefined;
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
    const { clock, replica } = this.core;
    const batcher = this.#batcher;
    const startedMs = clock.monotonicMs();
    const batch = new BatchBuilder(countMax, reservation);
    let readingSinceMs = startedMs;
    this.#isAsked = true;
    for (let sliceMs: number | undefined; !batch.isFull && !batcher.isOver; ) {
      this.#checkOpen();
      const nowMs = clock.monotonicMs();
      // A slice begins at this reading, so that each reads something however slow the machine is.
      sliceMs ??= nowMs;
      const dueCopy = this.#copy?.isDueAt(this.#position) ? this.#copy : undefined;
      const isCaughtUp = !dueCopy && comparePositions(this.#position, endOf(replica.time)) >= 0;
      const leftMs = startedMs + (isCaughtUp ? waitMs : Math.max(waitMs, SEARCH_MS_MIN)) - nowMs;
      // Cut short, a slow client's batches could all go on catching up, and its copy never end.
      const isLate = this.#copy?.isUnderWay
        ? nowMs - startedMs > SEARCH_MS_MIN
        : nowMs - readingSinceMs > BATCH_MS || batch.bytes > BATCH_BYTES;
      if (leftMs <= 0 || (batch.count > 0 && (isCaughtUp || isLate))) break;
      if (isCaughtUp) {
        await this.#wait(leftMs);
        readingSinceMs = clock.monotonicMs();
      } else if (nowMs - sliceMs > SLICE_MS) await clock.turn();
      else if (this.#isInWritersWay()) await sleep(clock, REST_MS);
      else {
        try {
          await (dueCopy?.send(this.#position.time, batch) ?? this.#readPage(batch, sliceMs + SLICE_MS));
          continue;
        } catch (error) {
          // The events before the failure are delivered first, and the next batch meets it again.
          if (batch.count === 0) throw error;
          break;
        }
      }
      sliceMs = undefined;
    }
    this.#isAsked = false;
    this.#eventCount += batch.count;
    if (batch.bytes > BATCH_BYTES) void this.#readAhead();
    return { events: batch.documents, resumeToken: batcher.resumeToken(batch, this.#position), isLast: batcher.isOver };
  }

  /** Fails a batch that is waiting, and all later ones. */
  close(error: Error): void {
    this.#closedBy = error;
    this.#interrupt?.(error);
  }

  /** True once for each page of history that others have written during. */
  #isInWritersWay(): boolean {
    const { time, history } = this.core.replica;
    const sawTime = this.#pageLoadedAt;
    this.#pageLoadedAt = undefined;
    return sawTime !== undefined && sawTime < time && this.#position.time < history.tail.after;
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

  /** Loads the next page from this node's disk while the client reads a full batch, unless others are writing. */
  async #readAhead(): Promise<void> {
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

  /** Ends when the page does, the batch is full or the time is up. */
  async #readPage(batch: BatchBuilder, untilMs: number): Promise<void> {
    const batcher = this.#batcher;
    const page = this.#page?.deref() ?? (await this.#nextPage());
    const { events } = page;
    const presenter = new Presenter(this.core, this.plan);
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
      const isLate = (at - first + 1) % EVENTS_PER_CLOCK_READING === 0 && this.core.clock.monotonicMs() > untilMs;
      if (!isDone || batch.isFull || batcher.isOver || isLate) {
        this.#page = new WeakRef(page);
        return;
      }
    }
    this.#page = undefined;
    if (batcher.reach(page.through, batch)) this.#position = page.through;
  }

  /** Nothing that was applied during the wait is of interest, up to what ends it, so the position skips ahead. */
  #wait(delayMs: number): Promise<void> {
    const { clock, replica } = this.core;
    return new Promise((resolve, reject) => {
      const stop = () => {
        stopWaiting();
        cancelTimer();
        this.#interrupt = undefined;
      };
      const wake = (quietThrough: ClusterTime) => {
        stop();
        if (quietThrough > this.#position.time) this.#position = endOf(quietThrough);
        this.waiters.pacer.run(resolve);
      };
      const stopWaiting = this.waiters.add(this.plan, (event) => wake(event.time - 1));
      const cancelTimer = clock.after(delayMs, () => wake(replica.time));
      this.#interrupt = (error) => {
        stop();
        reject(error);
      };
    });
  }
}
