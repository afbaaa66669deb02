import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import { MongoError } from 'mongodb';
import { GOODBYE_MS_MAX } from '../client/connection.js';
import { unlessAborted, within } from '../client/deadline.js';
import { FIRST_CONTACT_RETRY_MS, type Hosts } from '../client/hosts.js';
import { tokenOf } from '../events/event.js';
import { Reassembler } from '../events/reassembler.js';
import type { Token } from '../events/token.js';
import { Failure, isUnavailable, SERVER_CODE, serverCodeOf } from '../failure.js';
import { formatDuration } from '../units.js';
import { Cursor, type CursorBatch } from './cursor.js';
import type { StreamRequest } from './request.js';
import type { Start } from './start.js';

/** Small enough that the node fills one batch while the last is printed, large enough that round trips are cheap. */
const BATCH_EVENTS_MAX = 4096;
/** A batch this large means that the stream is behind, so the next is asked for before it is needed. */
const READ_AHEAD_EVENTS_MIN = 100;
/** Silence that counts as a frozen node. It leaves a second of the two that a move to another node may take. */
const SILENCE_MS_MAX = 1000;
/** With nowhere else to go, leaving a node only helps against a dead connection. */
const LONE_HOST_SILENCE_MS_MAX = 10_000;
/** Before opening again a stream that failed as soon as it was opened. */
const REPEAT_PAUSE_MS = 250;
const HEARTBEAT_GAP_MS = 500;
const OLDEST_ATTEMPTS_MAX = 5;

export interface StreamSettings {
  readonly hosts: Hosts;
  readonly request: StreamRequest;
  readonly retryForMs: number;
  /** Whether to keep telling the node that this reader of an exclusive consumer is alive. */
  readonly sendsHeartbeats: boolean;
  /** Called when the node in use is lost, and when the stream is open again. */
  readonly onLost: (host: string, cause: string) => void;
  readonly onResumed: (host: string) => void;
}

const isResumable = (error: unknown): boolean =>
  isUnavailable(error) ||
  serverCodeOf(error) === SERVER_CODE.CursorNotFound ||
  (error instanceof MongoError && error.hasErrorLabel('ResumableChangeStreamError'));

/** Whole events, each once and in order, from whichever node of the URI will serve them. */
export class ResumingStream {
  readonly #settings: StreamSettings;
  #cursor: Cursor;
  #reassembler = new Reassembler();
  #readAhead: Promise<CursorBatch> | undefined;
  /** How long the last read took, or was given. Over a slow link no node would meet a fixed deadline. */
  #lastWaitMs = 0;
  readonly #closing = new AbortController();
  /** After everything that `next` has returned, and never inside a split event. */
  position: Token;

  private constructor(settings: StreamSettings, cursor: Cursor, firstRead: Promise<CursorBatch> | undefined) {
    this.#settings = settings;
    this.#cursor = cursor;
    this.#readAhead = firstRead;
    this.position = cursor.start;
    if (settings.sendsHeartbeats) void this.#sendHeartbeats();
  }

  static open(settings: StreamSettings, start: Start): Promise<ResumingStream> {
    return settings.hosts.first(FIRST_CONTACT_RETRY_MS, async (link) => {
      for (let attempt = 1; ; attempt++) {
        try {
          const cursor = await Cursor.open(link, settings.request, start);
          // The oldest change is about to expire, so it is read at once, and the next oldest will do if it has.
          const firstRead = start.kind === 'oldest' ? Promise.resolve(await cursor.read(BATCH_EVENTS_MAX)) : undefined;
          return new ResumingStream(settings, cursor, firstRead);
        } catch (error) {
          const hasExpired = start.kind === 'oldest' && serverCodeOf(error) === SERVER_CODE.ChangeStreamHistoryLost;
          if (!hasExpired || attempt === OLDEST_ATTEMPTS_MAX) throw error;
        }
      }
    });
  }

  get host(): string {
    return this.#cursor.host;
  }

  /** Up to `eventsMax` events, unless more were read ahead. An idle stream gives empty batches that still advance. */
  async next(eventsMax: number): Promise<CursorBatch> {
    const { events: received, position, isLast } = await this.#read(Math.min(eventsMax, BATCH_EVENTS_MAX));
    const remaining = eventsMax - received.length;
    if (received.length >= READ_AHEAD_EVENTS_MIN && remaining > 0 && !isLast) {
      this.#readAhead = this.#cursor.read(Math.min(remaining, BATCH_EVENTS_MAX));
      this.#readAhead.catch(() => {});
      // The request must be on its way before printing takes the thread.
      await setImmediate();
    }
    const events = this.#reassembler.push(received);
    const last = events.at(-1);
    if (!this.#reassembler.isMidEvent) this.position = position;
    else if (last) this.position = tokenOf(last);
    return { events, position: this.position, isLast };
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await within(GOODBYE_MS_MAX, this.#cursor.kill()).catch(() => {});
  }

  /** A heartbeat that fails needs no handling, since the next read meets the same failure. */
  async #sendHeartbeats(): Promise<void> {
    while (!this.#closing.signal.aborted) {
      await within(SILENCE_MS_MAX, this.#cursor.sendHeartbeat()).catch(() => {});
      await sleep(HEARTBEAT_GAP_MS, undefined, this.#closing).catch(() => {});
    }
  }

  async #read(batchSize: number): Promise<CursorBatch> {
    const { retryForMs } = this.#settings;
    let lostAt: number | undefined;
    try {
      for (;;) {
        try {
          return await this.#readOnce(batchSize);
        } catch (error) {
          // A read that was under way when the stream was closed must not open it again.
          this.#closing.signal.throwIfAborted();
          // A node may open streams and then fail each read, so only a read that succeeds ends an outage.
          const isRepeat = lostAt !== undefined;
          lostAt ??= performance.now();
          const remainingMs = lostAt + retryForMs - performance.now();
          if (!isResumable(error) || (isRepeat && remainingMs <= 0)) throw error;
          await this.#reopen(error as Error, isRepeat ? REPEAT_PAUSE_MS : 0, remainingMs);
        }
      }
    } catch (error) {
      if (!isResumable(error)) throw error;
      const problem = `No node has served the stream for ${formatDuration(retryForMs)}: ${(error as Error).message}`;
      throw new Failure('unreachable', problem, 'Its position is saved. To wait longer next time, raise --retry-for.');
    }
  }

  async #readOnce(batchSize: number): Promise<CursorBatch> {
    const { hosts } = this.#settings;
    const reading = this.#readAhead ?? this.#cursor.read(batchSize);
    this.#readAhead = undefined;
    const silenceMs = hosts.hasAlternatives ? SILENCE_MS_MAX : LONE_HOST_SILENCE_MS_MAX;
    const began = performance.now();
    try {
      return await unlessAborted(within(Math.max(silenceMs, 2 * this.#lastWaitMs), reading), hosts.signal);
    } finally {
      this.#lastWaitMs = performance.now() - began;
    }
  }

  async #reopen(cause: Error, pauseMs: number, retryForMs: number): Promise<void> {
    const { hosts, request, onLost, onResumed } = this.#settings;
    onLost(this.host, cause.message);
    hosts.abandon();
    await sleep(pauseMs, undefined, { signal: hosts.signal });
    this.#reassembler = new Reassembler();
    const start: Start = { kind: 'startAfter', token: this.position };
    this.#cursor = await hosts.first(retryForMs, (link) => Cursor.open(link, request, start));
    onResumed(this.host);
  }
}
