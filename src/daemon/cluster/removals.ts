import { CommandError } from '../../engine/base/errors.js';
import type { NodeId } from '../../engine/base/peers.js';
import type { Gossip } from './gossip.js';
import type { LocalView } from './local-view.js';
import { certificatesOf } from './roster.js';
import type { RosterStore } from './roster-store.js';
import type { Voters } from './voters/voters.js';
import { waitUntil } from './waiting.js';

const WITHDRAWAL_MS_MAX = 60_000;

interface RemovalParts {
  readonly view: LocalView;
  readonly store: RosterStore;
  readonly gossip: Gossip;
  /** Absent when the operator runs etcd. */
  readonly voters: Voters | undefined;
  readonly signal: AbortSignal;
}

/** Takes nodes out of etcd and the roster, and waits until the others no longer trust their keys. */
export class Removals {
  /** Those under way, which can take long and are asked for again meanwhile. */
  readonly #underWay = new Map<NodeId, Promise<void>>();

  constructor(private readonly parts: RemovalParts) {}

  /** Resolves when the removal of this node, if one is under way here, has ended in any way. */
  async ended(node: NodeId): Promise<void> {
    await Promise.allSettled([this.#underWay.get(node)]);
  }

  remove(node: NodeId): Promise<void> {
    const removal = this.#underWay.get(node) ?? this.#remove(node).finally(() => this.#underWay.delete(node));
    this.#underWay.set(node, removal);
    return removal;
  }

  async #remove(id: NodeId): Promise<void> {
    const { view, gossip, signal } = this.parts;
    const keys = view.roster.nodes.find((node) => node.id === id)?.certificates ?? [];
    // A node that removes itself may be shut out of etcd before it has seen the last step there.
    await Promise.race([this.#strikeOff(id), view.ended]);
    const isWithdrawn = async () => {
      const isOwn = id === view.nodeId;
      // Until an upgrade from format 1 has finished, other nodes have the same key.
      if (!isOwn && certificatesOf(view.roster).some((cert) => keys.includes(cert))) return false;
      // If this node's copy of the roster still lists it, the one that does not is later.
      const serial = view.roster.serial + Number(isOwn && view.own !== undefined);
      const enforced = [...(await gossip.round(true)), isOwn ? serial : gossip.reportOf(view.nodeId)?.enforcedSerial];
      return enforced.every((other = 0) => other >= serial);
    };
    if (await waitUntil(isWithdrawn, WITHDRAWAL_MS_MAX, signal)) return;
    throw new CommandError(
      'ExceededTimeLimit',
      `${id} is removed, but not every node has stopped trusting its key yet. They carry on by themselves.`,
    );
  }

  async #strikeOff(id: NodeId): Promise<void> {
    const { view, store, voters } = this.parts;
    const marked = await store.change((roster) => {
      roster.nodes = roster.nodes.map((node) => (node.id === id ? { ...node, isLeaving: true } : node));
    });
    view.adopt(marked);
    await voters?.released(id);
    const struck = await store.change((roster) => {
      roster.nodes = roster.nodes.filter((node) => node.id !== id);
    });
    view.adopt(struck);
  }
}
