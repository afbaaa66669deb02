import { setImmediate } from 'node:timers/promises';
import { within } from '../client/deadline.js';
import type { Token } from '../events/token.js';
import { formatDuration } from '../units.js';
import { Batcher, type Portion } from './batcher.js';
import { type Batch, type Destination, Displaced } from './destination.js';
import { type RetrySettings, retry } from './retry.js';
import { Sender, type SenderSettings } from './sender.js';

/** How long an interrupted delivery waits for the batch that is being sent. */
const DRAIN_MS_MAX = 2000;
/** A quiet stream's position costs a transactional destination a commit, so it is stored only this often. */
const QUIET_GAP_MS = 10_000;

/** A stream of whole events, each once and in order. */
export interface Source {
  /** Before its first event. */
  readonly start: Token;
  /** An idle stream gives portions without events now and then, whose position still advances. */
  next(): Promise<Portion>;
}

export interface DeliverySettings extends Omit<SenderSettings, 'abandonment'> {
  readonly source: Source;
  readonly batchEventsMax?: number | undefined;
}

/** Opens a destination, waiting for it if it is down. Resolves with the position that it stores, if any. */
export function openDestination(
  destination: Destination,
  { triesMax, ...settings }: Pick<RetrySettings, 'signal' | 'note'> & Pick<SenderSettings, 'triesMax'>,
): Promise<Token | undefined> {
  const outageTriesMax = triesMax ?? Number.POSITIVE_INFINITY;
  return retry(async () => destination.open?.(), 1, { ...settings, name: destination.name, outageTriesMax });
}

/**
 * Delivers a stream to a destination that is open, and resolves once its last portion is there. `onDelivered` is told
 * each position only when nothing before it can be lost. Throws the signal's reason when that aborts.
 */
export const deliver = (settings: DeliverySettings): Promise<void> => new Delivery(settings).run();

/** While one batch is being sent, the next is encoded and the one after it is read. A slow destination gets larger batches. */
class Delivery {
  readonly #settings: DeliverySettings;
  readonly #batcher: Batcher;
  readonly #sender: Sender;
  readonly #abandonment = new AbortController();
  #isReading = false;
  #hasEnded = false;
  #sending: Promise<void> | undefined;
  #sentAtMs = Number.NEGATIVE_INFINITY;
  /** A position that a transactional destination has not been sent, because no event came with it. */
  #unsent: Batch | undefined;
  #readFailure: unknown;
  #sendFailure: unknown;
  #wake: () => void = () => {};

  constructor(settings: DeliverySettings) {
    const { source, destination, batchEventsMax = destination.batchEventsMax } = settings;
    this.#settings = settings;
    this.#batcher = new Batcher(batchEventsMax, !destination.isTransactional);
    this.#sender = new Sender({ ...settings, abandonment: this.#abandonment.signal }, source.start);
  }

  async run(): Promise<void> {
    const { source, signal } = this.#settings;
    const wake = () => this.#wake();
    signal.addEventListener('abort', wake);
    try {
      // A delivery that is killed before its first event must start here again, and not at a later present.
      await this.#dispatch({ events: [], position: source.start });
      while (await this.#fill()) await this.#dispatch(this.#batcher.take());
      await this.#idle();
      if (this.#unsent) await this.#sender.deliver(this.#unsent);
      if (this.#readFailure) throw this.#readFailure;
    } finally {
      signal.removeEventListener('abort', wake);
      await this.#drain();
    }
  }

  /** Reads until a batch is full, or the destination is free for what there is. False once the stream is used up. */
  async #fill(): Promise<boolean> {
    const batcher = this.#batcher;
    for (this.#check(); !batcher.isFull && !(batcher.hasBatch && !this.#sending); await this.#change()) {
      if (this.#hasEnded) return batcher.hasBatch;
    }
    return true;
  }

  async #read(): Promise<void> {
    this.#isReading = true;
    try {
      const portion = await this.#settings.source.next();
      this.#batcher.add(portion);
      this.#hasEnded = portion.isLast;
    } catch (error) {
      // The events that came before a failure are still delivered.
      this.#readFailure = error;
      this.#hasEnded = true;
    }
    this.#isReading = false;
    this.#wake();
  }

  async #dispatch(batch: Batch): Promise<void> {
    const { destination, onDelivered } = this.#settings;
    if (batch.events.length === 0) {
      await this.#idle();
      if (!destination.isTransactional) return onDelivered(batch);
      this.#unsent = batch;
      if (performance.now() - this.#sentAtMs < QUIET_GAP_MS) return;
    }
    // The batch before this one must be on its way before encoding takes the thread.
    if (this.#sending) await setImmediate();
    const send = this.#sender.prepare(batch);
    await this.#idle();
    this.#unsent = undefined;
    this.#sentAtMs = performance.now();
    this.#sending = this.#sender
      .deliver(batch, send)
      .catch((error) => {
        this.#sendFailure = error;
      })
      .finally(() => {
        this.#sending = undefined;
        this.#wake();
      });
  }

  async #idle(): Promise<void> {
    for (this.#check(); this.#sending; ) await this.#change();
  }

  /** Waits for a read or a send to end. Whatever is waited for, reading goes on until the next batch is full. */
  async #change(): Promise<void> {
    if (!this.#isReading && !this.#hasEnded && !this.#batcher.isFull) void this.#read();
    await new Promise<void>((resolve) => {
      this.#wake = resolve;
    });
    this.#check();
  }

  #check(): void {
    this.#settings.signal.throwIfAborted();
    if (this.#sendFailure) throw this.#sendFailure;
    if (this.#readFailure instanceof Displaced) throw this.#readFailure;
  }

  /** After an interruption, waits briefly for the batch that is being sent, so that the next run need not repeat it. */
  async #drain(): Promise<void> {
    const { destination, signal, note } = this.#settings;
    if (this.#sending && signal.aborted) {
      note(`Waiting up to ${formatDuration(DRAIN_MS_MAX)} for ${destination.name} to take the last events.`);
      await within(DRAIN_MS_MAX, this.#sending).catch(() => {});
    }
    this.#abandonment.abort();
  }
}
