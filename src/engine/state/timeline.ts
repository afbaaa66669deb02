import type { ClusterTime } from '../cluster-time.js';
import type { Settings } from '../journal/record.js';
import { SNAPSHOT_WINDOW_MS } from '../limits.js';
import type { Database, Statement } from '../store/database.js';

export interface TimelineState {
  /** Ticks that counted. */
  ticks: number;
  /** Time that the cluster has run, summed from monotonic clocks. Wall clocks expire nothing. */
  elapsedMs: number;
  /** Events, images and superseded versions at or before these times are gone. A floor never falls. */
  historyFloor: ClusterTime;
  imageFloor: ClusterTime;
  snapshotFloor: ClusterTime;
}

/** One point for each such step of elapsed time, however many nodes tick. */
const RESOLUTION_MS = 500;

/** Relates elapsed time to cluster time, and from that decides what has expired. */
export class Timeline {
  readonly #add: Statement;
  readonly #lastBy: Statement<ClusterTime>;
  readonly #firstAfter: Statement<number>;
  readonly #forget: Statement;

  constructor(
    database: Database,
    private readonly state: TimelineState,
  ) {
    this.#add = database.prepare('INSERT INTO ticks VALUES (?, ?)');
    this.#lastBy = database
      .prepare<unknown[], ClusterTime>('SELECT time FROM ticks WHERE elapsed <= ? ORDER BY elapsed DESC LIMIT 1')
      .pluck();
    this.#firstAfter = database
      .prepare<unknown[], number>('SELECT elapsed FROM ticks WHERE time > ? ORDER BY time LIMIT 1')
      .pluck();
    this.#forget = database.prepare('DELETE FROM ticks WHERE elapsed < ?');
  }

  advance(byMs: number, time: ClusterTime): void {
    const { state } = this;
    const step = Math.floor(state.elapsedMs / RESOLUTION_MS);
    state.ticks++;
    state.elapsedMs += byMs;
    if (Math.floor(state.elapsedMs / RESOLUTION_MS) > step) this.#add.run(state.elapsedMs, time);
  }

  /** The latest time by which everything is at least that old, or 0. */
  timeAgo(ageMs: number): ClusterTime {
    return this.#lastBy.get(this.state.elapsedMs - ageMs) ?? 0;
  }

  /** For how long what followed this time has been ageing. At the retention's age it begins to expire. */
  ageMsOf(time: ClusterTime): number {
    const { elapsedMs } = this.state;
    return Math.round(elapsedMs - (this.#firstAfter.get(time) ?? elapsedMs));
  }

  expire({ historyRetentionSeconds, imageRetentionSeconds }: Settings): void {
    const { state } = this;
    const historyMs = historyRetentionSeconds * 1000;
    const imageMs = Math.min(historyMs, (imageRetentionSeconds ?? historyRetentionSeconds) * 1000);
    state.historyFloor = Math.max(state.historyFloor, this.timeAgo(historyMs));
    state.imageFloor = Math.max(state.imageFloor, this.timeAgo(imageMs));
    state.snapshotFloor = Math.max(state.snapshotFloor, this.timeAgo(SNAPSHOT_WINDOW_MS));
    this.#forget.run(state.elapsedMs - historyMs - 2 * SNAPSHOT_WINDOW_MS);
  }
}
