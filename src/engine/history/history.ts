import { type ClusterTime, describeTime } from '../cluster-time.js';
import { CommandError } from '../errors.js';
import type { Head } from '../state/cluster-state.js';
import type { Store } from '../store/store.js';
import { Archive } from './archive.js';
import type { Page, Selection } from './selection.js';
import { Tail } from './tail.js';
import { comparePositions, endOf, type Position } from './token.js';

/** Every event above the floor, in commit order. It is cut by time and knows nothing of ranges. */
export class History {
  readonly tail: Tail;
  readonly archive: Archive;

  constructor(
    store: Store,
    private readonly head: Readonly<Head>,
  ) {
    this.tail = new Tail(head.time);
    this.archive = new Archive(store);
  }

  /** The earliest time from which every event is held. */
  get oldestTime(): ClusterTime {
    return Math.max(this.head.historyFloor + 1, this.head.foundedAt);
  }

  /** Throws unless every event after the position is still held. */
  checkHeld(position: Position, advice = ''): void {
    const { historyFloor, settings } = this.head;
    if (historyFloor === 0 || comparePositions(position, endOf(historyFloor)) >= 0) return;
    // Connectors recognise the first sentence.
    throw new CommandError(
      'ChangeStreamHistoryLost',
      'Resume of change stream was not possible, as the resume point may no longer be in the oplog. ' +
        `The oldest resumable time is ${describeTime(this.oldestTime)}. History is kept for ` +
        `${settings.historyRetentionSeconds} seconds; to keep more, raise teselaHistoryRetention ` +
        `(tesela config set history-retention). ${advice}`.trimEnd(),
    );
  }

  /** The page that begins right after the position, which must be before the last applied commit's end. */
  read(position: Position, selection: Selection): Page {
    this.checkHeld(position);
    const { after } = this.tail;
    if (comparePositions(position, endOf(after)) < 0) return this.archive.read(position, selection, after);
    return this.tail.read(position, selection, this.head.time);
  }

  /** Writes and syncs the events since the last checkpoint. The store must commit before the next record. */
  save(): void {
    const { tail, head } = this;
    if (tail.open.events.length === 0) return;
    this.archive.write(tail.open, head.time);
    tail.seal(head.time);
  }
}
