import assert from 'node:assert';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import { newSteadyTime, type SteadyTime } from '../../base/time/steady-time.js';
import type { Settings, SizedMark } from '../journal/record.js';
import type { SavedMap } from '../store/saved-map.js';
import type { Store } from '../store/store.js';
import { Accounts } from './accounts.js';
import { Catalog } from './catalog.js';
import { Consumers } from './consumers.js';
import { Lineage } from './lineage.js';
import { Members } from './members.js';
import { RangeTable } from './ranges.js';
import { RecentWrites, type WindowBounds } from './recent-writes.js';
import { SegmentTable } from './segments.js';
import { Sessions } from './sessions.js';
import { StagedParts } from './staged-parts.js';
import { Timeline, type TimelineState } from './timeline.js';

/** The single values of the replicated state. */
export interface Head extends TimelineState, WindowBounds {
  /** Sixteen hex digits, part of every resume token. */
  readonly clusterId: string;
  applied: SizedMark;
  /** The times of the first item that was applied, and of the last. */
  foundedAt: ClusterTime;
  time: ClusterTime;
  /** The date of the last record, and the date that the cluster goes by while it doubts a jump of that. */
  wallMs: number;
  steadyWallMs: number;
  readonly steadyTime: SteadyTime;
  settings: Settings;
  /** The last commit that any finished backup of this cluster holds. */
  backedUpThrough?: ClusterTime | undefined;
  lastSpace: number;
  lastRange: number;
}

const DEFAULT_SETTINGS: Settings = {
  historyRetentionSeconds: 24 * 60 * 60,
  imageRetentionSeconds: null,
  consumerRetentionSeconds: 7 * 24 * 60 * 60,
  rangeBytesMax: 64 * 1024 * 1024,
  replicas: 3,
  balances: true,
  repairAfterSeconds: 30,
};

/** What every node holds, and what is the same on all of them at each position of the journal. */
export class ClusterState {
  readonly head: Head;
  readonly lineage: Lineage;
  readonly catalog: Catalog;
  readonly ranges: RangeTable;
  readonly segments: SegmentTable;
  readonly members: Members;
  readonly accounts: Accounts;
  readonly sessions: Sessions;
  readonly recentWrites: RecentWrites;
  readonly parts: StagedParts;
  readonly consumers: Consumers;
  readonly timeline: Timeline;
  readonly #heads: SavedMap<'head', Head>;

  /** @param newClusterId Founds a cluster if the store is empty. Other nodes fetch the state from one that has it. */
  constructor(store: Store, newClusterId: string | undefined) {
    const { maps } = store;
    this.#heads = maps.open('head');
    const head = this.#heads.get('head') ?? genesis(newClusterId);
    this.head = head;
    this.lineage = new Lineage(maps, head.clusterId);
    this.catalog = new Catalog(
      maps,
      () => ++head.lastSpace,
      () => head.settings.keepsImages ?? false,
    );
    this.members = new Members(maps, head);
    this.ranges = new RangeTable(maps, head, this.members);
    this.segments = new SegmentTable(maps);
    this.accounts = new Accounts(maps);
    this.sessions = new Sessions(store, head);
    this.recentWrites = new RecentWrites(maps, head);
    this.parts = new StagedParts(maps);
    this.consumers = new Consumers(maps);
    this.timeline = new Timeline(store, head, this.consumers);
  }

  /** Hands the store the parts of the state whose changes it does not track by itself. */
  save(): void {
    this.#heads.set('head', this.head);
    this.recentWrites.save();
    this.sessions.save();
    this.timeline.save();
  }
}

function genesis(clusterId: string | undefined): Head {
  assert(clusterId, 'a node without state either founds a cluster or installs a snapshot');
  return {
    clusterId,
    applied: { position: 0, revision: 0, bytes: 0 },
    foundedAt: 0,
    time: 0,
    wallMs: 0,
    steadyWallMs: 0,
    steadyTime: newSteadyTime(),
    settings: DEFAULT_SETTINGS,
    lastSpace: 0,
    lastRange: 0,
    ticks: 0,
    elapsedMs: 0,
    historyFloor: 0,
    imageFloor: 0,
    snapshotFloor: 0,
    horizon: 0,
    youngAfter: 0,
    youngSinceMs: 0,
  };
}
