import { type ClusterTime, toTimestamp } from '../../../base/time/cluster-time.js';
import type { WriteCore } from '../../../cluster/core.js';
import { parseTokenText } from '../../../storage/history/token.js';
import { changeConsumer, consumerNamed, moveTo } from './change.js';
import { newReader, openedAtOf } from './readers.js';

// An exclusive consumer belongs to the reader that its stored token names. Taking it over is a commit that puts another
// reader's name there, which overtakes the first. So a wrong guess that a reader has gone is safe: that reader's stream
// fails, and so do its acknowledgements.

/** How long a reader may be missing while its driver reconnects, or between its takeover and its first reply. */
const ABSENCE_MS_MAX = 1000;
/** The same while a node does not answer: its readers need this long to notice, and to resume on another. */
const ABSENCE_WITH_A_NODE_MS_MAX = 2500;

/** Who is reading consumers, in the whole cluster. */
export interface Attendance {
  readonly consumers: ReadonlySet<string>;
  readonly readers: ReadonlySet<string>;
  /** Whether every node answered. */
  readonly isComplete: boolean;
}

/** One client's wait for an exclusive consumer. */
export class Takeover {
  /** Since when the holder has been missing, and the consumer's last change then. */
  #absence: { readonly sinceMs: number; readonly movedAt: ClusterTime } | undefined;
  #isFirstLook = true;

  /** @param takeAttendance Asks the nodes anew, and resolves with their answers. */
  constructor(
    private readonly core: WriteCore,
    private readonly name: string,
    private readonly takeAttendance: () => Promise<Attendance>,
  ) {}

  /** Resolves with the new reader if the consumer was free, and is now this client's. */
  async attempt(): Promise<string | undefined> {
    const { core, name } = this;
    const { token, movedAt } = consumerNamed(core, name);
    const stored = parseTokenText(token);
    if (stored.reader && !(await this.#hasGone(stored.reader, movedAt))) return undefined;
    const reader = newReader(name, core.replica.time);
    const isTaken = await changeConsumer(core, () => {
      const consumer = consumerNamed(core, name);
      return consumer.movedAt === movedAt ? moveTo(name, consumer, { ...stored, reader }) : undefined;
    });
    return isTaken ? reader : undefined;
  }

  async #hasGone(holder: string, movedAt: ClusterTime): Promise<boolean> {
    const { clock } = this.core;
    const isFirstLook = this.#isFirstLook;
    this.#isFirstLook = false;
    const { readers, isComplete } = await this.takeAttendance();
    if (readers.has(holder)) {
      this.#absence = undefined;
      return false;
    }
    // A job that is started again does not wait for its last run, unless that is so new that it may still be opening.
    const isSettled = clock.wallMs() - 1000 * toTimestamp(openedAtOf(holder)).seconds > 2 * ABSENCE_MS_MAX;
    if (isFirstLook && isComplete && isSettled) return true;
    if (this.#absence?.movedAt !== movedAt) this.#absence = { sinceMs: clock.monotonicMs(), movedAt };
    return clock.monotonicMs() - this.#absence.sinceMs >= (isComplete ? ABSENCE_MS_MAX : ABSENCE_WITH_A_NODE_MS_MAX);
  }
}
