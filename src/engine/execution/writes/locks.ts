import type { NodeId } from '../../base/peers.js';
import { ChurningMap } from '../../base/structures/churning-map.js';
import { Deferred } from '../../base/structures/deferred.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import type { Core } from '../../cluster/core.js';
import { Method } from '../../cluster/rpc.js';
import type { KeyHash, WriteId } from '../../storage/journal/record.js';
import type { PendingSlots, Slot } from './slot.js';

/** Names a transaction to the leaders. */
export type Owner = string;

export const ownerOf = ({ session, txnNumber }: WriteId): Owner => `${session}/${txnNumber}`;

export const sessionOfOwner = (owner: Owner): string => owner.slice(0, owner.lastIndexOf('/'));

interface LockRequest {
  readonly owner: Owner;
  readonly gateway: NodeId;
  readonly keys: readonly KeyHash[];
  readonly snapshot: ClusterTime;
}

/** Answers with the leader's applied time, or null if a key is taken. */
const LOCK = new Method<LockRequest, ClusterTime | null>('lock');
const UNLOCK = new Method<Owner, null>('unlock');
/** Answers once the keys are free: null if they were, otherwise with the leader's applied time. */
const AWAIT_FREE = new Method<readonly KeyHash[], ClusterTime | null>('awaitFree');
/** Answers with those of the transactions that are still open at their gateway. */
const STILL_OPEN = new Method<readonly Owner[], Owner[]>('stillOpen');
/** Tells a gateway that other writes want these transactions' locks. */
const WANTED = new Method<readonly Owner[], null>('wanted');

class Holder extends Deferred {
  isWanted = false;
  readonly keys: KeyHash[] = [];
  constructor(readonly gateway: NodeId) {
    super();
  }
}

/**
 * The locks of open transactions, each kept by the leader of its key's range. They give a transaction its
 * WriteConflict at the write and make plain writes wait. A lost lock costs a late conflict, never a lost update.
 */
export class Locks {
  /** Told, at each sweep, of this node's transactions that are in another write's way. */
  onWanted: ((owner: Owner) => void) | undefined;
  readonly #holders = new ChurningMap<Owner, Holder>();
  readonly #byKey = new ChurningMap<KeyHash, Holder>();
  /** The leaders that each of this node's transactions has asked. */
  readonly #asked = new ChurningMap<Owner, Set<NodeId>>();

  constructor(
    private readonly core: Core,
    private readonly pending: PendingSlots,
  ) {
    const { service } = core.links;
    service.on(LOCK, async (request) => {
      // By then the locks of every transaction that the snapshot includes are released.
      await core.replica.appliedTime.reached(request.snapshot);
      return this.#grant(request) ? core.replica.time : null;
    });
    service.on(UNLOCK, (owner) => this.#release(owner));
    service.on(AWAIT_FREE, (keys) => this.#holderOf(keys)?.promise.then(() => core.replica.time) ?? null);
    service.on(WANTED, (owners) => this.#tellWanted(owners));
    service.on(STILL_OPEN, (owners) => owners.filter((owner) => this.#asked.has(owner)));
  }

  /** Locks without waiting. After a success this node has applied whatever the leaders had. */
  acquire(owner: Owner, slots: readonly Slot[], snapshot: ClusterTime): boolean | Promise<boolean> {
    const { nodeId: gateway } = this.core;
    const asked = this.#asked.get(owner) ?? new Set();
    this.#asked.set(owner, asked);
    const remote: Promise<boolean>[] = [];
    let isGranted = true;
    for (const [leader, keys] of this.#byLeader(slots)) {
      const request = { owner, gateway, keys, snapshot };
      asked.add(leader);
      if (leader === gateway) isGranted = this.#grant(request);
      else remote.push(this.#acquireAt(leader, request));
    }
    return remote.length === 0 ? isGranted : Promise.all(remote).then((grants) => isGranted && !grants.includes(false));
  }

  /** For a transaction that ends without a commit. */
  async abandon(owner: Owner): Promise<void> {
    const leaders = [...(this.#asked.get(owner) ?? [])].filter((leader) => leader !== this.core.nodeId);
    this.finish(owner);
    await Promise.all(leaders.map((leader) => this.core.links.ask(leader, UNLOCK, owner)));
  }

  /** Each node calls this as it applies the transaction's commit. */
  finish(owner: Owner): void {
    this.#asked.delete(owner);
    this.#release(owner);
  }

  /** For a plain write. A promise, if it may have to wait, of whether it did and so must be evaluated again. */
  admit(slots: readonly Slot[]): Promise<boolean> | undefined {
    const { nodeId, links, replica, state } = this.core;
    if (this.#byKey.size === 0 && state.members.isAlone) return undefined;
    const waits: Promise<boolean>[] = [];
    for (const [leader, keys] of this.#byLeader(slots)) {
      const holder = this.#holderOf(keys);
      if (holder) waits.push(holder.promise.then(() => true));
      else if (leader !== nodeId) {
        const freed = links.ask(leader, AWAIT_FREE, keys);
        waits.push(freed.then((time) => (time ? replica.appliedTime.reached(time).then(() => true) : false)));
      }
    }
    return waits.length > 0 ? Promise.all(waits).then((waited) => waited.includes(true)) : undefined;
  }

  /** Frees the locks of transactions that their gateway has forgotten, or whose gateway is gone. */
  async sweep(): Promise<void> {
    const byGateway = new Map<NodeId, Owner[]>();
    const wantedOf = (owners: Owner[]) => owners.filter((owner) => this.#holders.get(owner)?.isWanted);
    this.#tellWanted(wantedOf([...this.#asked.keys()]));
    for (const [owner, { gateway }] of this.#holders) {
      if (gateway !== this.core.nodeId && !byGateway.get(gateway)?.push(owner)) byGateway.set(gateway, [owner]);
    }
    for (const [gateway, owners] of byGateway) {
      const open = new Set(await this.core.links.ask(gateway, STILL_OPEN, owners));
      for (const owner of owners) if (!open.has(owner)) this.#release(owner);
      const wanted = wantedOf(owners);
      if (wanted.length > 0) await this.core.links.ask(gateway, WANTED, wanted);
    }
  }

  releaseAll(): void {
    for (const owner of this.#holders.keys()) this.#release(owner);
  }

  async #acquireAt(leader: NodeId, request: LockRequest): Promise<boolean> {
    const time = await this.core.links.ask(leader, LOCK, request);
    if (time) await this.core.replica.appliedTime.reached(time);
    return time !== null;
  }

  #byLeader(slots: readonly Slot[]): Map<NodeId, KeyHash[]> {
    const { nodeId, state } = this.core;
    const groups = new Map<NodeId, KeyHash[]>();
    for (const { collection, index, key, hash } of slots) {
      // A unique key belongs to no range, so the first range's leader keeps it.
      const leader = state.ranges.holding(collection.space, index ? '' : key)?.leader ?? nodeId;
      if (!groups.get(leader)?.push(hash)) groups.set(leader, [hash]);
    }
    return groups;
  }

  #tellWanted(owners: readonly Owner[]): null {
    for (const owner of owners) this.onWanted?.(owner);
    return null;
  }

  /** The first that is in the way of whoever asks. */
  #holderOf(keys: readonly KeyHash[], asker?: Holder): Holder | undefined {
    const holder = this.#byKey.get(keys.find((key) => (this.#byKey.get(key) ?? asker) !== asker) as KeyHash);
    if (holder) holder.isWanted = true;
    return holder;
  }

  #grant({ owner, gateway, keys }: LockRequest): boolean {
    const holder = this.#holders.get(owner) ?? new Holder(gateway);
    if (this.#holderOf(keys, holder) || keys.some((key) => this.pending.get(key))) return false;
    this.#holders.set(owner, holder);
    for (const key of keys) {
      holder.keys.push(key);
      this.#byKey.set(key, holder);
    }
    return true;
  }

  #release(owner: Owner): null {
    const holder = this.#holders.get(owner);
    for (const key of holder?.keys ?? []) this.#byKey.delete(key);
    this.#holders.delete(owner);
    holder?.resolve();
    return null;
  }
}
