import { describeEvent, tokenOf } from '../events/event.js';
import type { Token } from '../events/token.js';
import { Failure } from '../failure.js';
import { endOfTransaction, startOfTransaction } from './batcher.js';
import { type Batch, type Destination, Outage, Rejection, type Send } from './destination.js';
import { gaveUp, type RetrySettings, retry } from './retry.js';

/** How often an event is tried before it becomes a dead letter, unless the user says. */
const DEAD_LETTER_TRIES = 3;

/** Where the events go that a destination keeps rejecting. */
export interface DeadLetters {
  readonly path: string;
  /** Resolves once the event is on disk. */
  add(event: Buffer, reason: string): Promise<void>;
}

export interface SenderSettings extends Pick<RetrySettings, 'signal' | 'note' | 'beforeRetry'> {
  readonly destination: Destination;
  /** Tries before giving up: on the event if there are dead letters, and otherwise on the delivery. */
  readonly triesMax?: number | undefined;
  readonly deadLetters?: DeadLetters | undefined;
  /** Aborts a try that is under way. */
  readonly abandonment: AbortSignal;
  /** Everything up to the batch's position is in the destination, or among the dead letters. */
  onDelivered(batch: Batch): void;
}

/** Gets one batch at a time into a destination, or finds the event that keeps it out. */
export class Sender {
  readonly #settings: SenderSettings;
  readonly #retrying: RetrySettings;
  readonly #triesMax: number;

  /** @param position After what has been delivered. */
  constructor(
    settings: SenderSettings,
    private position: Token,
  ) {
    const { destination, triesMax, deadLetters } = settings;
    this.#settings = settings;
    this.#triesMax = triesMax ?? (deadLetters ? DEAD_LETTER_TRIES : Number.POSITIVE_INFINITY);
    const outageTriesMax = deadLetters ? Number.POSITIVE_INFINITY : this.#triesMax;
    const signal = AbortSignal.any([settings.signal, settings.abandonment]);
    this.#retrying = { ...settings, name: destination.name, outageTriesMax, signal };
  }

  /** Encodes the batch now. If that fails, the failure waits until it is the batch's turn. */
  prepare(batch: Batch): Send {
    try {
      return this.#settings.destination.prepare(batch);
    } catch (error) {
      return () => Promise.reject(error);
    }
  }

  async deliver(batch: Batch, send = this.prepare(batch), rejectionsMax = this.#triesMax): Promise<void> {
    const { destination, deadLetters } = this.#settings;
    const rejection = await this.#rejectionOf(send, rejectionsMax);
    if (!rejection) return this.#pass(batch);
    if (batch.events.length === 0 || !(deadLetters || rejection.isFinal)) {
      throw gaveUp(destination.name, rejectionsMax, rejection);
    }
    const halves = this.#halve(batch);
    if (halves) for (const half of halves) await this.deliver(half, undefined, deadLetters ? 1 : this.#triesMax);
    else if (destination.isTransactional) await this.#deliverWithoutFaults(batch);
    else await this.#deliverOrSetAside(batch);
  }

  #pass(batch: Batch): void {
    this.position = batch.position;
    this.#settings.onDelivered(batch);
  }

  /** Outlasts outages. Resolves with undefined if the destination took the batch. */
  async #rejectionOf(send: Send, rejectionsMax: number): Promise<Rejection | undefined> {
    try {
      await retry(() => send(this.#settings.abandonment), rejectionsMax, this.#retrying);
      return undefined;
    } catch (error) {
      if (error instanceof Rejection) return error;
      throw error;
    }
  }

  /** Cuts between transactions if there are several. A transactional destination must get each one whole. */
  #halve({ events, position }: Batch): [Batch, Batch] | undefined {
    if (events.length === 1) return undefined;
    const middle = events.length >> 1;
    const boundary = startOfTransaction(events, middle) || endOfTransaction(events, middle);
    if (boundary === events.length && this.#settings.destination.isTransactional) return undefined;
    const cut = boundary < events.length ? boundary : middle;
    return [
      { events: events.slice(0, cut), position: tokenOf(events[cut - 1] as Buffer) },
      { events: events.slice(cut), position },
    ];
  }

  /**
   * For a batch of one event. A program or a server may fail in the same way for an outage as for a bad event, so a
   * rejection counts only if the destination takes a batch with no events just before it and just after it.
   */
  async #deliverOrSetAside(batch: Batch): Promise<void> {
    const [sendNothing, sendEvent] = [this.prepare({ events: [], position: this.position }), this.prepare(batch)];
    const probe: Send = (signal) =>
      sendNothing(signal).catch((error) => {
        throw error instanceof Rejection ? new Outage(`${error.message}, even for an empty batch`) : error;
      });
    const sendIfWorking: Send = async (signal) => {
      await probe(signal);
      await sendEvent(signal).catch(async (error) => {
        if (error instanceof Rejection) await probe(signal);
        throw error;
      });
    };
    const rejection = await this.#rejectionOf(sendIfWorking, this.#triesMax);
    if (rejection) await this.#setAside(batch.events[0] as Buffer, rejection);
    this.#pass(batch);
  }

  /** For one transaction. Trials find the events at fault, and the others then commit together. */
  async #deliverWithoutFaults({ events: all, position }: Batch): Promise<void> {
    const events = [...all];
    const tryFirst = (count: number, isTrial: boolean, rejectionsMax: number) =>
      this.#rejectionOf(this.prepare({ events: events.slice(0, count), position, isTrial }), rejectionsMax);
    for (let goodCount = 0; ; ) {
      let rejection = await tryFirst(events.length, false, this.#triesMax);
      if (!rejection) return this.#pass({ events, position });
      if (goodCount === events.length) throw gaveUp(this.#settings.destination.name, this.#triesMax, rejection);
      for (let badCount = events.length; badCount - goodCount > 1; ) {
        const count = (goodCount + badCount) >> 1;
        const found = await tryFirst(count, true, 1);
        if (found) [badCount, rejection] = [count, found];
        else goodCount = count;
      }
      await this.#setAside(events.splice(goodCount, 1)[0] as Buffer, rejection);
    }
  }

  async #setAside(event: Buffer, { message }: Rejection): Promise<void> {
    const { destination, deadLetters, note } = this.#settings;
    const problem = `${destination.name} does not take ${describeEvent(event)}: ${message.replace(/\.$/, '')}.`;
    if (!deadLetters) {
      throw new Failure('failed', problem, 'Nothing was skipped. To set such events aside, add --dead-letter FILE.');
    }
    await deadLetters.add(event, message);
    note(`${problem} It is in ${deadLetters.path}.`);
  }
}
