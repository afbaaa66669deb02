import assert from 'node:assert';
import type { Follower, Journal, JournalEntry, Mark } from '../../../src/engine/storage/journal/journal.js';
import type { Process } from './process.js';
import type { Scheduler } from './scheduler.js';
import type { Weather } from './weather.js';

const TIMEOUT_MS = 1000;
const REDIAL_MS = 100;

export class JournalTimeout extends Error {}

/** A journal that keeps its contract and nothing more: it is slow, loses replies, and takes appends late and twice. */
export class MemoryJournal {
  /** Trimmed ones too, for a fingerprint of the run. */
  readonly entries: JournalEntry[] = [];
  #trimmedThrough = 0;
  readonly #followers = new Set<() => void>();

  constructor(
    private readonly scheduler: Scheduler,
    private readonly weather: Weather,
    private readonly recordBytesMax: number,
  ) {}

  connect(process: Process): Journal {
    const { recordBytesMax, entries } = this;
    return {
      // It varies, as it does where records are compressed.
      get recordBytesMax() {
        return entries.length % 8 < 4 ? recordBytesMax : Math.floor(0.7 * recordBytesMax);
      },
      flightsMax: 4,
      isWorthGathering: true,
      append: (record) => {
        assert(record.length <= this.recordBytesMax, `a record of ${record.length} bytes is too long for the journal`);
        const copy = Buffer.from(record);
        return this.#request(process, () => this.#append(copy));
      },
      follow: (after, follower) => this.#follow(process, after, follower),
      barrier: () => this.#request(process, () => this.entries.length),
      trim: (mark) => this.#request(process, () => this.trim(mark)),
    };
  }

  trim({ position }: Mark): void {
    this.#trimmedThrough = Math.max(this.#trimmedThrough, position);
  }

  #append(record: Buffer): void {
    const position = this.entries.length + 1;
    this.entries.push({ position, revision: position, record });
    for (const wake of this.#followers) wake();
  }

  #request<T>(process: Process, serve: () => T): Promise<T> {
    const { scheduler, weather } = this;
    const { machine } = process;
    return new Promise((resolve, reject) => {
      const failAfter = (delayMs: number) => process.after(delayMs, () => reject(new JournalTimeout()));
      if (process.isDead) return;
      if (weather.hasMishap()) {
        // The link breaks, and the request arrives all the same: perhaps after its repeat, or its sender's death.
        scheduler.after(weather.strayDelayMs(), serve);
        failAfter(weather.delayMs());
        return;
      }
      const cancelTimeout = failAfter(TIMEOUT_MS);
      scheduler.after(weather.delayMs(), () => {
        if (machine.isCutFromJournal) return;
        const result = serve();
        if (weather.hasMishap()) failAfter(0);
        process.after(weather.delayMs(), () => {
          if (machine.isCutFromJournal) return;
          cancelTimeout();
          resolve(result);
        });
      });
    });
  }

  #follow(process: Process, after: Mark, follower: Follower): () => void {
    assert(after.position <= this.entries.length, 'a node has applied more than the journal holds');
    let { position } = after;
    let cancel: (() => void) | undefined;
    const stop = () => {
      cancel?.();
      this.#followers.delete(wake);
    };
    const deliver = () => {
      cancel = undefined;
      const { isCutFromJournal, hearsJournalThrough } = process.machine;
      if (isCutFromJournal || position >= hearsJournalThrough) cancel = process.after(REDIAL_MS, deliver);
      else if (position < this.#trimmedThrough) {
        stop();
        follower.stranded();
      } else if (position < this.entries.length) {
        const entries = this.entries.slice(position, this.weather.hasMishap() ? position + 1 : hearsJournalThrough);
        position += entries.length;
        if (position < this.entries.length) wake();
        follower.deliver(entries.map((entry) => ({ ...entry, record: Buffer.from(entry.record) })));
      }
    };
    const wake = () => {
      cancel ??= process.after(this.weather.delayMs(), deliver);
    };
    this.#followers.add(wake);
    process.mourners.add(stop);
    wake();
    return stop;
  }
}
