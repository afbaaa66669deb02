import type { Reservation } from '../../../base/structures/memory-pool.js';
import { sleep } from '../../../base/time/clock.js';
import type { WriteCore } from '../../../cluster/core.js';
import { parseTokenText, type Token } from '../../../storage/history/token.js';
import type { CopyProgress } from '../copy-progress.js';
import { lagOf, type StreamReport } from '../report.js';
import { progressAt } from '../snapshot/resume.js';
import { ChangeStream, type StreamBatch } from '../stream.js';
import type { Waiters } from '../waking/waiters.js';
import { consumerNamed } from './change.js';
import { admit, type Opening, resumedReaderOf, startOf } from './opening.js';
import { checkNotOvertaken, isStandby, newReader, openedAtOf, standbyReader } from './readers.js';
import { type Attendance, Takeover } from './takeover.js';

/** How often a standby looks whether the active reader has gone. */
const LOOK_GAP_MS = 200;
/** A client that sends heartbeats has gone when they stop for this long. */
const SILENCE_MS_MAX = 3000;

/** The stream of a consumer. If it is exclusive, it gives empty batches for as long as another reader is active. */
export class ConsumerStream extends ChangeStream {
  #reader: string;
  #heardAtMs: number | undefined;

  private constructor(
    core: WriteCore,
    waiters: Waiters,
    private readonly opening: Opening,
    private readonly takeover: Takeover,
    start: Token,
    progress: CopyProgress | undefined,
  ) {
    super(core, waiters, opening.plan, start, progress);
    this.#reader = start.reader as string;
  }

  static async open(
    core: WriteCore,
    waiters: Waiters,
    opening: Opening,
    takeAttendance: () => Promise<Attendance>,
  ): Promise<ConsumerStream> {
    const { name, plan } = opening;
    await admit(core, opening);
    const takeover = new Takeover(core, name, takeAttendance);
    const resumed = resumedReaderOf(opening);
    let reader: string | undefined = resumed ?? newReader(name, core.replica.time);
    if (plan.features.isExclusive && reader !== parseTokenText(consumerNamed(core, name).token).reader) {
      // A stream that cannot start must not take the consumer from anyone.
      await progressAt(core, plan, startOf(core, opening, reader));
      reader = await takeover.attempt();
    }
    const start = reader
      ? startOf(core, opening, reader)
      : { ...parseTokenText(consumerNamed(core, name).token), reader: standbyReader(name) };
    const progress = reader ? await progressAt(core, plan, start) : undefined;
    return new ConsumerStream(core, waiters, opening, takeover, start, progress);
  }

  /** The consumer and the reader, while this stream has a client that is taking its events. */
  get attendance(): [consumer: string, reader: string] | undefined {
    const isSilent = this.core.clock.monotonicMs() - (this.#heardAtMs ?? Number.POSITIVE_INFINITY) > SILENCE_MS_MAX;
    const isAway = this.isClosed || this.connection?.isClosed || isSilent || isStandby(this.#reader);
    return isAway ? undefined : [this.opening.name, this.#reader];
  }

  /** A connection outlives a machine that has frozen or lost power by minutes, and heartbeats do not. */
  noteHeartbeat(): void {
    this.#heardAtMs = this.core.clock.monotonicMs();
  }

  override report(): StreamReport {
    if (!isStandby(this.#reader)) return super.report();
    const { state, replica } = this.core;
    return { ...super.report(), state: 'standby', position: replica.time, ...lagOf(state, replica.time) };
  }

  override async next(countMax: number, waitMs?: number, reservation?: Reservation): Promise<StreamBatch> {
    if (isStandby(this.#reader)) {
      if (countMax > 0) await this.#standBy(waitMs ?? this.waiters.defaultWaitMs);
      // The batch that ends the wait is empty too, so that its client learns where it starts.
      return super.next(0);
    }
    const batch = await super.next(countMax, waitMs, reservation);
    this.#checkStillReading();
    return batch;
  }

  async #standBy(waitMs: number): Promise<void> {
    const { core, opening } = this;
    const untilMs = core.clock.monotonicMs() + waitMs;
    do {
      this.checkNotClosed();
      const reader = await this.takeover.attempt();
      if (reader) {
        const start = startOf(core, opening, reader);
        this.startAt(start, await progressAt(core, opening.plan, start));
        this.#reader = reader;
        return;
      }
      await sleep(core.clock, Math.max(0, Math.min(LOOK_GAP_MS, untilMs - core.clock.monotonicMs())));
    } while (core.clock.monotonicMs() < untilMs);
  }

  /** Readers that do not ask to be alone may read side by side, until one of them acknowledges or an operator seeks. */
  #checkStillReading(): void {
    const { name, plan } = this.opening;
    const consumer = this.core.state.consumers.get(name);
    const isSought = (consumer?.soughtAt ?? -1) >= openedAtOf(this.#reader);
    if (consumer && (plan.features.isExclusive || isSought)) checkNotOvertaken(name, consumer, this.#reader);
  }
}
