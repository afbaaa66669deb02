import type { NodeId } from '../cluster/peers.js';
import type { Announce, JournalRecord, SizedMark } from '../journal/record.js';
import type { SavedMap, SavedMaps } from '../store/saved-map.js';

export interface Member {
  readonly id: NodeId;
  standing: Announce['standing'] | 'removed';
  address: string;
  peerAddress: string;
  avoidsLeading: boolean;
  incarnation: number;
  sequence: number;
  /** Its clock, and the cluster's elapsed time, at its last record. */
  wallMs: number;
  heardMs: number;
  saved: SizedMark;
}

/** A node ticks twice a second, and one tick adds at most two. */
const DOWN_AFTER_MS = 3000;
/** How far ahead of most clocks one node's may take cluster time. */
const CLOCK_LEAD_MS_MAX = 5000;

/** The nodes of the cluster, as the journal tells of them. */
export class Members {
  readonly #members: SavedMap<NodeId, Member>;

  constructor(
    maps: SavedMaps,
    private readonly elapsedMs: () => number,
  ) {
    this.#members = maps.open('members');
  }

  get(id: NodeId): Member | undefined {
    return this.#members.get(id);
  }

  /** Whether this is a single node that has never had company. */
  get isAlone(): boolean {
    return this.#members.size <= 1;
  }

  /** Those not removed, in order of id. */
  list(): Member[] {
    return [...this.#members.values()]
      .filter(({ standing }) => standing !== 'removed')
      .sort((a, b) => a.id.length - b.id.length || (a.id < b.id ? -1 : 1));
  }

  /** Whether it has been silent in the journal. Every node gives the same answer at the same position. */
  isDown(member: Member): boolean {
    return this.elapsedMs() - member.heardMs > DOWN_AFTER_MS;
  }

  isLive(member: Member | undefined): boolean {
    return member?.standing === 'live' && !this.isDown(member);
  }

  /** Who leads a collection that this node creates: itself, where the writes are coming in, unless it would rather not. */
  firstLeaderFor(creator: NodeId): NodeId {
    if (!this.get(creator)?.avoidsLeading) return creator;
    return this.list().find((member) => this.isLive(member) && !member.avoidsLeading)?.id ?? creator;
  }

  hear({ writer, incarnation, sequence, wallMs }: JournalRecord): void {
    this.update(writer, { incarnation, sequence, wallMs, heardMs: this.elapsedMs() });
  }

  update(id: NodeId, changes: Partial<Member>): void {
    this.#members.set(id, Object.assign(this.get(id) ?? newcomer(id), changes));
  }

  /** For a copy of the state that begins another cluster. Returns who they were. */
  forgetAll(): NodeId[] {
    const ids = [...this.#members.values()].map(({ id }) => id);
    for (const id of ids) this.#members.delete(id);
    return ids;
  }

  /** The writer's clock, held back if it runs ahead of the median, so that one bad clock drags nothing along. */
  trustedWallMs(wallMs: number): number {
    if (this.isAlone) return wallMs;
    const clocks = this.list()
      .map((member) => member.wallMs + this.elapsedMs() - member.heardMs)
      .sort((a, b) => a - b);
    return Math.min(wallMs, (clocks[(clocks.length - 1) >> 1] ?? wallMs) + CLOCK_LEAD_MS_MAX);
  }
}

const newcomer = (id: NodeId): Member => ({
  id,
  standing: 'joining',
  address: '',
  peerAddress: '',
  avoidsLeading: false,
  incarnation: 0,
  sequence: 0,
  wallMs: 0,
  heardMs: 0,
  saved: { position: 0, revision: 0, bytes: 0 },
});
