import type { NodeId } from '../../../base/peers.js';
import { ChurningMap } from '../../../base/structures/churning-map.js';
import type { ClusterTime } from '../../../base/time/cluster-time.js';
import type { WriteCore } from '../../../cluster/core.js';
import { Method } from '../../../cluster/rpc.js';
import type { KeyHash, WriteId } from '../../../storage/journal/record.js';
import type { GuardedKey, PendingIntents } from '../intents.js';
import { type LockRequest, LockTable, type Owner } from './lock-table.js';

export const ownerOf = ({ session, txnNumber }: WriteId): Owner => `${session}/${txnNumber}`;

export const sessionOfOwner = (owner: Owner): string => owner.slice(0, owner.lastIndexOf('/'));

/** Answers with the leader's applied time, or null if a key is taken. */
const TRY_LOCK = new Method<LockRequest & { readonly snapshot: ClusterTime }, ClusterTime | null>('tryLock');
/** Answers with the leader's applied time, once the owner has the keys and no write of them is under way there. */
const LOCK_IN_TURN = new Method<LockRequest, ClusterTime>('lockInTurn');
/** Answers with the place of the first key that another owner holds, or -1. */
const FIRST_TAKEN = new Method<{ keys: readonly KeyHash[]; owner: Owner | undefined }, number>('firstTaken');
const UNLOCK = new Method<Owner, null>('unlock');
/** Answers with those of the owners that are still at work on their gateway. */
const STILL_OPEN = new Method<readonly Owner[], Owner[]>('stillOpen');
/** Tells a gateway that other writes want these transactions' locks. */
const WANTED = new Method<readonly Owner[], null>('wanted');

const hashesOf = (keys: readonly GuardedKey[]): KeyHash[] => keys.map(({ hash }) => hash);

/**
 * The cluster's locks, each kept by the leader of its key's range. They give a transaction its WriteConflict at the
 * write, make plain writes wait for transactions, and give a plain write that keeps losing its turn. A lost lock costs
 * a late conflict or another attempt, never a lost update.
 */
export class Locks {
  /** Told, at each sweep, of this node's transactions that are in another write's way. */
  onWanted: ((owner: Owner) => void) | undefined;
  readonly #table: LockTable;
  /** The leaders that each of this node's owners has asked. */
  readonly #asked = new ChurningMap<Owner, Set<NodeId>>();
  #plainWriteCount = 0;

  constructor(
    private readonly core: Pick<WriteCore, 'nodeId' | 'links' | 'replica' | 'state' | 'scheduler' | 'writer'>,
    private readonly pending: PendingIntents,
  ) {
    const { links, replica, scheduler } = core;
    const table = new LockTable(scheduler);
    this.#table = table;
    links.service.on(TRY_LOCK, async (request) => {
      // By then the locks of every transaction that the snapshot includes are released.
      await replica.appliedTime.reached(request.snapshot);
      return this.#tryLockHere(request) ? replica.time : null;
    });
    links.service.on(LOCK_IN_TURN, async (request) => {
      await table.lockInTurn(request);
      await Promise.allSettled(request.keys.map((key) => pending.get(key)?.proposal.promise));
      return replica.time;
    });
    links.service.on(FIRST_TAKEN, ({ keys, owner }) => table.firstTaken(keys, owner));
    links.service.on(UNLOCK, (owner) => {
      table.release(owner);
      return null;
    });
    links.service.on(WANTED, (owners) => this.#tellWanted(owners));
    links.service.on(STILL_OPEN, (owners) => owners.filter((owner) => this.#asked.has(owner)));
  }

  /** For a transaction, which never waits. After a success this node has applied whatever the leaders had. */
  async tryLock(owner: Owner, keys: readonly GuardedKey[], snapshot: ClusterTime): Promise<boolean> {
    const { nodeId: gateway, links, replica } = this.core;
    const grants = [...this.#byLeader(keys)].map(async ([leader, led]) => {
      if (leader === gateway) return this.tryLockOwn(owner, led);
      this.#noteAsked(owner, leader);
      const time = await links.ask(leader, TRY_LOCK, { owner, gateway, keys: hashesOf(led), snapshot });
      if (time) await replica.appliedTime.reached(time);
      return time !== null;
    });
    return !(await Promise.all(grants)).includes(false);
  }

  /** As `tryLock`, for keys of which none has its lock kept elsewhere. */
  tryLockOwn(owner: Owner, keys: readonly GuardedKey[]): boolean {
    const { nodeId: gateway } = this.core;
    this.#noteAsked(owner, gateway);
    return this.#tryLockHere({ owner, gateway, keys: hashesOf(keys) });
  }

  /** Names a plain write for one call of `lockInTurn`. */
  newOwner(): Owner {
    const owner = `${this.core.writer.incarnation}/${++this.#plainWriteCount}`;
    this.#asked.set(owner, new Set());
    return owner;
  }

  /** For a plain write. All ask their leaders in the same order, so that no two wait for each other. */
  async lockInTurn(owner: Owner, keys: readonly GuardedKey[]): Promise<void> {
    const { nodeId: gateway, links, replica } = this.core;
    for (const [leader, led] of [...this.#byLeader(keys)].sort(([a], [b]) => (a < b ? -1 : 1))) {
      // The write may have been killed while it waited for the last leader.
      if (!this.#asked.get(owner)?.add(leader)) return;
      const request = { owner, gateway, keys: hashesOf(led) };
      if (leader === gateway) await this.#table.lockInTurn(request);
      else await replica.appliedTime.reached((await links.ask(leader, LOCK_IN_TURN, request)) ?? 0);
    }
  }

  /** The first of the keys that is locked on this node, other than by the owner. */
  firstTakenHere<T extends GuardedKey>(keys: readonly T[], owner: Owner | undefined): T | undefined {
    return this.#table.holders.size === 0 ? undefined : keys[this.#table.firstTaken(hashesOf(keys), owner)];
  }

  /** Whether any of the keys has its lock kept by another node. */
  areAnyElsewhere(keys: readonly GuardedKey[]): boolean {
    return !this.core.state.members.isAlone && keys.some((key) => this.#leaderOf(key) !== this.core.nodeId);
  }

  /** The first of the keys that is locked on another node, other than by the owner. */
  async firstTakenElsewhere<T extends GuardedKey>(keys: readonly T[], owner: Owner | undefined) {
    const { nodeId, links } = this.core;
    const asked = [...this.#byLeader(keys)].map(async ([leader, led]) =>
      leader === nodeId ? undefined : led[(await links.ask(leader, FIRST_TAKEN, { keys: hashesOf(led), owner })) ?? -1],
    );
    const taken: (GuardedKey | undefined)[] = await Promise.all(asked);
    return keys.find((key) => taken.includes(key));
  }

  /** Frees the owner's locks on this node alone. */
  releaseHere(owner: Owner): void {
    this.#table.release(owner);
  }

  /** Frees the owner's locks on every node, for one whose end is not in the journal. */
  async release(owner: Owner): Promise<void> {
    const leaders = [...(this.#asked.get(owner) ?? [])].filter((leader) => leader !== this.core.nodeId);
    this.finish(owner);
    await Promise.all(leaders.map((leader) => this.core.links.ask(leader, UNLOCK, owner)));
  }

  /** Each node calls this as it applies a transaction's commit. */
  finish(owner: Owner): void {
    this.#asked.delete(owner);
    this.#table.release(owner);
  }

  /** Frees the locks of owners that their gateway has forgotten, or whose gateway is gone. */
  async sweep(): Promise<void> {
    const { nodeId, links } = this.core;
    const { holders } = this.#table;
    const byGateway = new Map<NodeId, Owner[]>();
    const wantedOf = (owners: Owner[]) => owners.filter((owner) => holders.get(owner)?.isWanted);
    this.#tellWanted(wantedOf([...this.#asked.keys()]));
    for (const [owner, { gateway }] of holders) {
      if (gateway !== nodeId && !byGateway.get(gateway)?.push(owner)) byGateway.set(gateway, [owner]);
    }
    for (const [gateway, owners] of byGateway) {
      const open = new Set(await links.ask(gateway, STILL_OPEN, owners));
      for (const owner of owners) if (!open.has(owner)) this.#table.release(owner);
      const wanted = wantedOf(owners);
      if (wanted.length > 0) await links.ask(gateway, WANTED, wanted);
    }
  }

  releaseAll(): void {
    for (const owner of [...this.#table.holders.keys()]) this.#table.release(owner);
  }

  #tryLockHere(request: LockRequest): boolean {
    return !request.keys.some((key) => this.pending.get(key)) && this.#table.tryLock(request);
  }

  #noteAsked(owner: Owner, leader: NodeId): void {
    this.#asked.set(owner, (this.#asked.get(owner) ?? new Set<NodeId>()).add(leader));
  }

  /** A unique key belongs to no range, so the first range's leader keeps it. */
  #leaderOf({ collection, index, key }: GuardedKey): NodeId {
    return this.core.state.ranges.holding(collection.space, index ? '' : key)?.leader ?? this.core.nodeId;
  }

  #byLeader<T extends GuardedKey>(keys: readonly T[]): Map<NodeId, T[]> {
    const groups = new Map<NodeId, T[]>();
    for (const key of keys) {
      const leader = this.#leaderOf(key);
      if (!groups.get(leader)?.push(key)) groups.set(leader, [key]);
    }
    return groups;
  }

  #tellWanted(owners: readonly Owner[]): null {
    for (const owner of owners) this.onWanted?.(owner);
    return null;
  }
}
