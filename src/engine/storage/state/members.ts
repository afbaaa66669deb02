import type { NodeId } from '../../base/peers.js';
import type { Announce, JournalRecord, Settings, SizedMark } from '../journal/record.js';
import type { SavedMap, SavedMaps } from '../store/saved-map.js';

export interface Member {
  readonly id: NodeId;
  standing: Announce['standing'] | 'removed';
  address: string;
  peerAddress: string;
  avoidsLeading: boolean;
  avoidsStoring: boolean;
  zone?: string | undefined;
  /** Its data is being moved away, so that it can be removed. */
  isDraining: boolean;
  /** Whether the node has yet to be live for the first time. */
  isNewcomer?: boolean;
  incarnation: number;
  /** Its records up to this one have all been applied, and those in `heardEarly` too. */
  sequence: number;
  heardEarly?: readonly number[];
  /** The node's wall clock, and the cluster's elapsed time, as of the node's last record. */
  wallMs: number;
  heardMs: number;
  saved: SizedMark;
}

/** A node ticks twice a second, so one that has been silent for this long has missed several ticks. */
const DOWN_AFTER_MS = 3000;
/** A node may date its records this far from the clocks of most nodes. */
const CLOCK_SKEW_MS_MAX = 5000;

/** The nodes of the cluster, as the journal tells of them. */
export class Members {
  readonly #members: SavedMap<NodeId, Member>;

  constructor(
    maps: SavedMaps,
    private readonly head: { readonly elapsedMs: number; readonly settings: Settings },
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

  /** Lists the members that have not been removed, in order of id. */
  list(): Member[] {
    return [...this.#members.values()]
      .filter(({ standing }) => standing !== 'removed')
      .sort((a, b) => a.id.length - b.id.length || (a.id < b.id ? -1 : 1));
  }

  ids(): NodeId[] {
    return this.list().map(({ id }) => id);
  }

  /** Whether it has been silent in the journal. Every node gives the same answer at the same position. */
  isDown(member: Member): boolean {
    return this.head.elapsedMs - member.heardMs > DOWN_AFTER_MS;
  }

  isLive(member: Member | undefined): boolean {
    return member?.standing === 'live' && !this.isDown(member);
  }

  /** Whether it has been down for so long that its replicas are made again elsewhere. */
  isDead(member: Member): boolean {
    return this.isDown(member) && this.head.elapsedMs - member.heardMs > 1000 * this.head.settings.repairAfterSeconds;
  }

  takesData({ isDraining, avoidsStoring }: Member): boolean {
    return !isDraining && !avoidsStoring;
  }

  /** Returns the node that does the chores which one node does for all. */
  firstLive(): Member | undefined {
    return this.list().find((member) => this.isLive(member));
  }

  /** Picks a replica that can lead and does not avoid it, if there is one. Turns are spread evenly over those. */
  leaderAmong(replicas: readonly NodeId[], turn: number, isAble = (id: NodeId) => this.isLive(this.get(id))): NodeId {
    const able = replicas.filter(isAble);
    const willing = able.filter((id) => !this.get(id)?.avoidsLeading);
    const heirs = [willing, able].find(({ length }) => length > 0) ?? replicas;
    return heirs[turn % heirs.length] as NodeId;
  }

  hear({ writer, incarnation, sequence, wallMs }: JournalRecord): void {
    const member = this.get(writer);
    const isSameLife = member?.incarnation === incarnation;
    const heard = [...((isSameLife && member.heardEarly) || []), sequence];
    let through = isSameLife ? member.sequence : 0;
    while (heard.includes(through + 1)) through++;
    const heardEarly = heard.filter((number) => number > through);
    this.update(writer, { incarnation, sequence: through, heardEarly, wallMs, heardMs: this.head.elapsedMs });
  }

  update(id: NodeId, changes: Partial<Member>): Member {
    const member = Object.assign(this.get(id) ?? newcomer(id), changes);
    this.#members.set(id, member);
    return member;
  }

  /** Forgets every member, for a copy of the state that begins another cluster. Returns their ids. */
  forgetAll(): NodeId[] {
    const ids = [...this.#members.values()].map(({ id }) => id);
    for (const id of ids) this.#members.delete(id);
    return ids;
  }

  /** The writer's clock, held near the median, so that one bad clock drags nothing along. */
  trustedWallMs(wallMs: number): number {
    if (this.isAlone) return wallMs;
    const clocks = this.list()
      .map((member) => member.wallMs + this.head.elapsedMs - member.heardMs)
      .sort((a, b) => a - b);
    const medianMs = clocks[(clocks.length - 1) >> 1] ?? wallMs;
    return Math.max(medianMs - CLOCK_SKEW_MS_MAX, Math.min(wallMs, medianMs + CLOCK_SKEW_MS_MAX));
  }
}

const newcomer = (id: NodeId): Member => ({
  id,
  standing: 'joining',
  address: '',
  peerAddress: '',
  avoidsLeading: false,
  avoidsStoring: false,
  isDraining: false,
  isNewcomer: true,
  incarnation: 0,
  sequence: 0,
  wallMs: 0,
  heardMs: 0,
  saved: { position: 0, revision: 0, bytes: 0 },
});
