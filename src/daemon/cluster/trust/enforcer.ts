import type { Logger } from 'pino';
import type { NodeId } from '../../../engine/base/peers.js';
import type { Identity } from '../../tls/identity.js';
import type { LocalMember } from '../local-member.js';
import type { LocalView } from '../local-view.js';
import type { RosterStore, StoredRoster } from '../roster-store.js';

/** A node that keeps its turn for longer than a restart can take has died, or hangs. */
const TURN_MS_MAX = 15_000;

interface EnforcerParts {
  readonly view: LocalView;
  readonly store: RosterStore;
  readonly identity: Identity;
  readonly member: LocalMember | undefined;
  hurry(): void;
  readonly log: Logger;
}

/**
 * Makes this node's etcd member trust the roster's keys, and no others. The peer port follows the roster at once, but
 * etcd reads its authorities only when it starts. So the members restart, in turns that are taken in the roster, and
 * three or more voters keep their majority throughout.
 */
export class TrustEnforcer {
  #enforcedSerial = 0;
  #waitingFor: { readonly node: NodeId; readonly sinceMs: number } | undefined;

  constructor(private readonly parts: EnforcerParts) {}

  /** The serial number of the latest roster whose keys all of this node's ports go by. */
  get enforcedSerial(): number {
    if (!this.#isBehind) this.#enforcedSerial = this.parts.view.roster.serial;
    return this.#enforcedSerial;
  }

  /** @param stored Undefined if etcd has no majority. Nobody can take turns then, and a restart harms nothing. */
  async tend(stored: StoredRoster | undefined): Promise<void> {
    const { view, store, member, hurry, log } = this.parts;
    let hasTurn = stored?.restarting === view.nodeId;
    if (!stored?.restarting) this.#waitingFor = undefined;
    if (this.#isBehind) {
      hurry();
      hasTurn = stored !== undefined && (await this.#takeTurn());
      if (stored && !hasTurn) return;
      log.info("restarting this node's etcd member, because the keys that it should trust have changed");
      await member?.restart();
    }
    if (!hasTurn) return;
    await store.change((roster) => {
      if (roster.restarting === view.nodeId) roster.restarting = undefined;
    });
  }

  get #isBehind(): boolean {
    const { member, identity } = this.parts;
    return (member?.trusted ?? identity.trusted) !== identity.trusted;
  }

  async #takeTurn(): Promise<boolean> {
    const { view, store } = this.parts;
    const waitingFor = this.#waitingFor;
    const overdue = waitingFor && performance.now() - waitingFor.sinceMs > TURN_MS_MAX ? waitingFor.node : undefined;
    const { restarting = view.nodeId } = await store.change((roster) => {
      if (!roster.restarting || roster.restarting === overdue) roster.restarting = view.nodeId;
    });
    if (restarting !== waitingFor?.node) this.#waitingFor = { node: restarting, sinceMs: performance.now() };
    return restarting === view.nodeId;
  }
}
