import { SNAPSHOT_WINDOW_MS } from '../../base/limits.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import type { Settings } from '../journal/record.js';
import type { Statement } from '../store/sqlite/database.js';
import type { Store } from '../store/store.js';
import type { Consumers } from './consumers.js';

export interface TimelineState {
  /** How many ticks have moved the elapsed time on. */
  ticks: number;
  /** Time that the cluster has run, summed from monotonic clocks. Wall clocks expire nothing. */
  elapsedMs: number;
  /** Events, images and superseded versions at or before these times are gone. A floor never falls. */
  historyFloor: ClusterTime;
  imageFloor: ClusterTime;
  snapshotFloor: ClusterTime;
}

/** The timeline has one point for each such step of elapsed time, however many nodes tick. */
const RESOLUTION_MS = 500;

type Point = readonly [elapsedMs: number, time: ClusterTime];

/** Relates elapsed time to cluster time, and from that decides what has expired. */
export class Timeline {
  /** The points that SQLite may not have yet. The last checkpoint took the first so many. */
  readonly #latest: Point[] = [];
  #savingCount = 0;
  readonly #lastBy: Statement<ClusterTime>;
  readonly #firstAfter: Statement<number>;

  constructor(
    private readonly store: Store,
    private readonly state: TimelineState,
    private readonly consumers: Consumers,
  ) {
    const { database } = store;
    this.#lastBy = database
      .prepare<unknown[], ClusterTime>('SELECT time FROM ticks WHERE elapsed <= ? ORDER BY elapsed DESC LIMIT 1')
      .pluck();
    this.#firstAfter = database
      .prepare<unknown[], number>('SELECT elapsed FROM ticks WHERE time > ? ORDER BY time LIMIT 1')
      .pluck();
  }

  advance(byMs: number, time: ClusterTime): void {
    const { state } = this;
    const step = Math.floor(state.elapsedMs / RESOLUTION_MS);
    state.ticks++;
    state.elapsedMs += byMs;
    if (Math.floor(state.elapsedMs / RESOLUTION_MS) > step) this.#latest.push([state.elapsedMs, time]);
  }

  /** Returns the latest cluster time that is at least that old, or 0. */
  timeAgo(ageMs: number): ClusterTime {
    const byMs = this.state.elapsedMs - ageMs;
    return this.#latest.findLast(([elapsedMs]) => elapsedMs <= byMs)?.[1] ?? this.#lastBy.get(byMs) ?? 0;
  }

  /** For how long what followed this time has been ageing. At the retention's age it begins to expire. */
  ageMsOf(time: ClusterTime): number {
    const { elapsedMs } = this.state;
    const sinceMs = this.#firstAfter.get(time) ?? this.#latest.find((point) => point[1] > time)?.[0];
    return Math.round(elapsedMs - (sinceMs ?? elapsedMs));
  }

  /** Where these settings put the floors. A consumer holds history until it is further behind than its own bound. */
  floorsUnder(settings: Settings): Pick<TimelineState, 'historyFloor' | 'imageFloor'> {
    const { state } = this;
    const expiredBy = (seconds: number | null) => (seconds === null ? 0 : this.timeAgo(seconds * 1000));
    const held = this.consumers.floorAllowed(
      Math.max(state.historyFloor, expiredBy(settings.consumerRetentionSeconds)),
    );
    const historyFloor = Math.max(state.historyFloor, Math.min(held, expiredBy(settings.historyRetentionSeconds)));
    const imageFloor = Math.max(state.imageFloor, historyFloor, expiredBy(settings.imageRetentionSeconds));
    return { historyFloor, imageFloor };
  }

  expire(settings: Settings): void {
    const { state } = this;
    Object.assign(state, this.floorsUnder(settings));
    state.snapshotFloor = Math.max(state.snapshotFloor, this.timeAgo(SNAPSHOT_WINDOW_MS));
  }

  /** Points below the floors decide nothing, so each node deletes them in its own time. */
  save(): void {
    const { deferred } = this.store;
    this.#latest.splice(0, this.#savingCount);
    this.#savingCount = this.#latest.length;
    for (const point of this.#latest) deferred.add(['INSERT INTO ticks VALUES (?, ?)', ...point]);
    deferred.add(['DELETE FROM ticks WHERE time < ?', Math.min(this.state.historyFloor, this.state.snapshotFloor)]);
  }
}
