import { randomBytes } from 'node:crypto';
import { Doc } from '../bson/document.js';
import type { ClusterTime } from '../cluster-time.js';
import type { Core } from '../core.js';
import { CommandError } from '../errors.js';
import { bodyOf, OPERATION_BITS, type StoredEvent } from '../history/event.js';
import type { Page } from '../history/selection.js';
import {
  comparePositions,
  endOf,
  NO_ORIGIN,
  type Position,
  parseToken,
  type Token,
  TokenKind,
  tokenDocument,
} from '../history/token.js';
import { BatchBuilder } from '../reads/batch.js';
import { countWhile } from '../sorted.js';
import { EVENT_BYTES_MAX, splitEvent, tooLarge } from './fragments.js';
import type { StreamOptions } from './options.js';
import type { StreamPipeline } from './pipeline.js';
import { Presenter } from './presenter.js';
import type { StreamClient, StreamReport } from './report.js';
import type { Scope } from './scope.js';
import { DOCUMENT_OPERATIONS, StreamSelection } from './selection.js';
import type { Interest, Waiters } from './waiters.js';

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
const SLICE_MS = 8;
const EVENTS_PER_CLOCK_READING = 64;

/** One open change stream. It holds a position and at most one event, so a slow reader costs next to nothing. */
export class ChangeStream {
  readonly id: string;
  client: StreamClient = { address: undefined, appName: undefined };
  readonly #openedMs: number;
  #eventCount = 0;
  #isAsked = false;
  /** Everything up to here has been dealt with. It moves only across a page that was read from it. */
  #position: Position;
  /** Where the client is within the event after `#position`: past some fragments, or past all but its invalidate. */
  #partial: Token | undefined;
  /** The rest of a split event. Made again, it could differ: its lookup is of the present, and its images expire. */
  #fragments: Doc[] = [];
  /** The token that the client has, from its last batch or from opening the stream. */
  #token: Doc | undefined;
  /** What is left of a page, for as long as memory is not needed. */
  #page: WeakRef<Page> | undefined;
  #isOver = false;
  #interrupt: ((error: Error) => void) | undefined;
  #closedBy: Error | undefined;
  readonly #selection: StreamSelection;
  readonly #interest: Interest;

  constructor(
    private readonly core: Core,
    private readonly waiters: Waiters,
    private readonly scope: Scope,
    private readonly options: StreamOptions,
    private readonly pipeline: StreamPipeline,
  ) {
    const { token, startAt, fullDocument, fullDocumentBeforeChange } = options;
    this.id = `${core.nodeId}-${randomBytes(4).toString('hex')}`;
    this.#openedMs = core.clock.wallMs();
    this.#selection = new StreamSelection(scope, options, pipeline);
    if (token?.kind === TokenKind.event) {
      // The token's own event is read again, because fragments or an invalidate may follow it.
      this.#position = token.index > 0 ? { time: token.time, index: token.index - 1 } : endOf(token.time - 1);
      this.#partial = token;
    } else this.#position = token ?? endOf(startAt === undefined ? core.replica.time : Math.max(0, startAt - 1));
    this.#token = token && tokenDocument(token);
    core.replica.history.checkHeld(this.#position);

    // An event that lacks a required image is an error, whatever a filter on its fields would say.
    const isStrict = fullDocument === 'required' || fullDocumentBeforeChange === 'required';
    const equality = isStrict ? undefined : pipeline.equality;
    const isCompletedLater = fullDocument !== 'default' && equality?.path.startsWith('fullDocument');
    const decidable = DOCUMENT_OPERATIONS & ~(isCompletedLater ? OPERATION_BITS.update : 0);
    this.#interest = { scope: scope.name, selection: this.#selection, equality, decidable };
  }

  get isClosed(): boolean {
    return this.#closedBy !== undefined;
  }

  report(): StreamReport {
    const { nodeId: node, replica, state } = this.core;
    const isWaiting = this.#interrupt !== undefined;
    const position = isWaiting ? replica.time : Math.min(this.#position.time, replica.time);
    const lagMs = state.timeline.ageMsOf(position);
    return {
      id: this.id,
      node,
      scope: this.scope.name,
      client: this.client,
      openedMs: this.#openedMs,
      state: isWaiting ? 'waiting' : this.#isAsked ? 'reading' : 'idle',
      eventCount: this.#eventCount,
      position,
      lagMs,
      headroomMs: Math.max(0, state.head.settings.historyRetentionSeconds * 1000 - lagMs),
    };
  }

  /** Returns as soon as it has any events, and otherwise after `waitMs`. */
  async next(countMax: number, waitMs: number): Promise<StreamBatch> {
    const { clock, replica } = this.core;
    const startedMs = clock.monotonicMs();
    const batch = new BatchBuilder(countMax);
    this.#isAsked = true;
    for (let sliceMs = startedMs; !batch.isFull && !this.#isOver; ) {
      this.#checkOpen();
      const nowMs = clock.monotonicMs();
      const isCaughtUp = comparePositions(this.#position, endOf(replica.time)) >= 0;
      const leftMs = startedMs + (isCaughtUp ? waitMs : Math.max(waitMs, SEARCH_MS_MIN)) - nowMs;
      if (leftMs <= 0 || (batch.count > 0 && (isCaughtUp || nowMs - sliceMs > SLICE_MS))) break;
      if (isCaughtUp) await this.#wait(leftMs);
      else if (nowMs - sliceMs > SLICE_MS) await clock.turn();
      else {
        try {
          await this.#readPage(batch, sliceMs + SLICE_MS);
          continue;
        } catch (error) {
          // The events before the failure are delivered first, and the next batch meets it again.
          if (batch.count === 0) throw error;
          break;
        }
      }
      sliceMs = clock.monotonicMs();
    }
    this.#isAsked = false;
    this.#eventCount += batch.count;
    return { events: batch.documents, resumeToken: this.#resumeToken(batch), isLast: this.#isOver };
  }

  /** Fails a batch that is waiting, and all later ones. */
  close(error: Error): void {
    this.#closedBy = error;
    this.#interrupt?.(error);
  }

  #checkOpen(): void {
    if (this.#closedBy) throw this.#closedBy;
    this.core.checkServing();
    this.core.replica.history.checkHeld(this.#position);
  }

  /** Ends when the page does, the batch is full or the time is up. */
  async #readPage(batch: BatchBuilder, untilMs: number): Promise<void> {
    const page = this.#page?.deref() ?? this.core.replica.history.read(this.#position, this.#selection);
    const { events } = page;
    const presenter = new Presenter(this.core, this.options);
    const first = countWhile(events, (event) => comparePositions(event, this.#position) <= 0);
    for (let at = first; at < events.length; at++) {
      const event = events[at] as StoredEvent;
      // A rename within the scope comes twice, once for each name.
      if (comparePositions(event, this.#position) <= 0) continue;
      if (presenter.needsLookup(event)) await presenter.lookUp(events, at);
      const isDone = this.#offer(event, presenter, batch);
      if (isDone) this.#position = { time: event.time, index: event.index };
      const isLate = (at - first + 1) % EVENTS_PER_CLOCK_READING === 0 && this.core.clock.monotonicMs() > untilMs;
      if (!isDone || batch.isFull || this.#isOver || isLate) {
        this.#page = new WeakRef(page);
        return;
      }
    }
    this.#page = undefined;
    this.#position = page.through;
    if (this.#partial && comparePositions(this.#partial, page.through) <= 0) this.#partial = undefined;
  }

  /** Adds what the event gives to the batch. Returns false if some of that must wait for the next one. */
  #offer(event: StoredEvent, presenter: Presenter, batch: BatchBuilder): boolean {
    const partial = this.#partial && comparePositions(this.#partial, event) === 0 ? this.#partial : undefined;
    if (partial?.fragment !== 0 && this.#fragments.length === 0) {
      const document = this.pipeline.run(presenter.present(event), (event.operation & DOCUMENT_OPERATIONS) !== 0);
      if (document && document.byteLength > EVENT_BYTES_MAX) {
        this.#fragments = this.#split(document, partial?.fragment ?? 0);
      } else if (partial) {
        throw new CommandError(
          'ChangeStreamFatalError',
          'Cannot resume from a fragment: the pipeline no longer splits its event',
        );
      } else if (document && !batch.add(document)) return false;
    }
    if (!this.#offerFragments(batch)) return false;
    if (event.operation & this.scope.endedBy && !this.#offerInvalidate(event, batch)) return false;
    this.#partial = undefined;
    return true;
  }

  #split(document: Doc, deliveredCount: number): Doc[] {
    if (!this.pipeline.splits) throw tooLarge(document);
    const fragments = splitEvent(document);
    if (deliveredCount > fragments.length) {
      throw new CommandError('ChangeStreamFatalError', 'Cannot resume from a fragment: its event now has fewer');
    }
    return fragments.slice(deliveredCount);
  }

  #offerFragments(batch: BatchBuilder): boolean {
    for (let fragment = this.#fragments[0]; fragment; fragment = this.#fragments[0]) {
      if (!batch.add(fragment)) return false;
      this.#fragments.shift();
      this.#partial = parseToken(fragment.get('_id') as Doc);
    }
    return true;
  }

  #offerInvalidate(cause: StoredEvent, batch: BatchBuilder): boolean {
    const body = bodyOf(cause);
    this.#partial = parseToken(body.get('_id') as Doc);
    const token = tokenDocument({ ...this.#partial, kind: TokenKind.invalidate });
    const invalidate = Doc.from({
      _id: token,
      operationType: 'invalidate',
      clusterTime: body.get('clusterTime'),
      wallTime: body.get('wallTime'),
    });
    const document = this.pipeline.run(invalidate, false);
    if (document && !batch.add(document)) return false;
    this.#token = token;
    this.#isOver = true;
    return true;
  }

  /** The latest of the client's token, the batch's last event and the position. Tokens sort as their text does. */
  #resumeToken({ documents }: BatchBuilder): Doc {
    const dataOf = (token: Doc | undefined) => (token?.get('_data') as string | undefined) ?? '';
    const delivered = documents.at(-1)?.get('_id') as Doc | undefined;
    if (dataOf(delivered) > dataOf(this.#token)) this.#token = delivered?.detach();
    if (!this.#token || comparePositions(parseToken(this.#token), this.#position) < 0) {
      const { time, index } = this.#position;
      const { clusterId } = this.core.state.head;
      this.#token = tokenDocument({ time, index, kind: TokenKind.progress, fragment: 0, clusterId, origin: NO_ORIGIN });
    }
    return this.#token;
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
        resolve();
      };
      const stopWaiting = this.waiters.add(this.#interest, (event) => wake(event.time - 1));
      const cancelTimer = clock.after(delayMs, () => wake(replica.time));
      this.#interrupt = (error) => {
        stop();
        reject(error);
      };
    });
  }
}
