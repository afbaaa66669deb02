import { checkFormat } from '../../engine/base/format.js';
import type { NodeId } from '../../engine/base/peers.js';
import type { EtcdClient } from '../etcd/client.js';
import type { Connection } from '../etcd/connection.js';
import { KEYS, THROUGH_THE_LOG } from '../etcd/keys.js';
import type { Authority } from '../tls/credential.js';
import { type Roster, type RosterNode, upgradeRoster } from './roster.js';

const FORMAT = 2;
const MEMBER_DEADLINE_MS = 2000;

/** The roster as etcd holds it, with what nodes keep no copy of. */
export interface StoredRoster extends Roster {
  format: number;
  serial: number;
  keyGeneration: number;
  nodes: readonly RosterNode[];
  /** Ids are never reused. */
  nextNumber: number;
  invitations: { readonly verifier: string; readonly expiresAtMs: number; usedBy?: NodeId }[];
  authority: Authority;
  /** It is replaced last in a rotation, when the old keys can no longer read it here. */
  authorityGeneration: number;
  /** The node whose turn it is to restart its etcd member. */
  restarting?: NodeId | undefined;
}

export const rosterOf = ({ serial, keyGeneration, nodes }: Roster): Roster => ({ serial, keyGeneration, nodes });

export const foundingRoster = (nodes: readonly RosterNode[], authority: Authority): StoredRoster => ({
  format: FORMAT,
  serial: 1,
  keyGeneration: 1,
  nodes,
  nextNumber: nodes.length + 1,
  invitations: [],
  authority,
  authorityGeneration: 1,
});

/** Keeps the roster in etcd, beside the journal, which a new node cannot yet read. */
export class RosterStore {
  /** @param identity The journal's, so that another cluster's roster is never taken for this one's. */
  constructor(
    private readonly client: EtcdClient,
    private readonly identity: string,
  ) {}

  async read(): Promise<StoredRoster> {
    return (await this.#read()).roster;
  }

  /** The serial number by the word of one member alone, which a majority of the voters that it knows has confirmed. */
  async serialAt(member: Connection): Promise<number> {
    const request = { compare: [], success: [{ range: { key: KEYS.roster } }], failure: THROUGH_THE_LOG };
    const { outcomes } = await member.call('Txn', request, MEMBER_DEADLINE_MS);
    return JSON.parse(outcomes[0]?.range?.kvs[0]?.value.toString() ?? '{}').serial ?? 0;
  }

  /** A repeated request can report a conflict with itself, so an edit must be harmless to run on its own result. */
  async change(edit: (roster: StoredRoster) => void | Promise<void>): Promise<StoredRoster> {
    for (;;) {
      const { roster, modRevision } = await this.#read();
      const [before, copiedBefore] = [JSON.stringify(roster), JSON.stringify(rosterOf(roster))];
      await edit(roster);
      if (JSON.stringify(roster) === before) return roster;
      if (JSON.stringify(rosterOf(roster)) !== copiedBefore) roster.serial++;
      const { succeeded } = await this.client.request('Txn', {
        compare: [{ key: KEYS.roster, target: 'MOD_REVISION', modRevision }],
        success: [{ put: { key: KEYS.roster, value: Buffer.from(JSON.stringify(roster)) } }],
      });
      if (succeeded) return roster;
    }
  }

  /** Rewrites a roster of format 1, unless the check throws. Its open invitations end, as their proofs have changed. */
  upgrade(authority: Authority, check: (nodes: readonly RosterNode[]) => Promise<void>): Promise<StoredRoster> {
    return this.change(async (roster) => {
      if (roster.format === FORMAT) return;
      await check(roster.nodes);
      const { nodes } = upgradeRoster(roster.nodes, authority.cert);
      Object.assign(roster, { ...foundingRoster(nodes, authority), nextNumber: roster.nextNumber });
    });
  }

  async #read(): Promise<{ roster: StoredRoster; modRevision: string }> {
    const { outcomes } = await this.client.request('Txn', {
      compare: [{ key: KEYS.identity, target: 'VALUE', value: this.identity }],
      success: [{ range: { key: KEYS.roster } }],
    });
    const stored = outcomes[0]?.range?.kvs[0];
    if (!stored) throw new Error("etcd does not hold this cluster's roster: it was wiped, or it is another etcd");
    const roster: StoredRoster = JSON.parse(stored.value.toString());
    checkFormat("The cluster's roster", roster.format, FORMAT);
    return { roster, modRevision: stored.modRevision };
  }
}
