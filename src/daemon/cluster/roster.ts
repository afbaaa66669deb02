import { CommandError } from '../../engine/base/errors.js';
import { checkFormat } from '../../engine/base/format.js';
import type { NodeId } from '../../engine/base/peers.js';
import type { EtcdClient } from '../etcd/client.js';
import { KEYS } from '../etcd/keys.js';
import { formatAddress } from '../system/hosts.js';
import { type Addresses, etcdUrl } from './addresses.js';
import { isUnexpired } from './invitation.js';

const FORMAT = 1;
const OPEN_INVITATIONS_MAX = 1000;

/** How to reach a node and, if it runs one, its etcd member. */
export interface Endpoints {
  readonly peerAddress: string;
  readonly etcd?: { readonly clientUrl: string; readonly peerUrl: string } | undefined;
}

export interface RosterNode extends Endpoints {
  readonly id: NodeId;
  /** Names the directory that joined, so that it can ask again if it was interrupted. */
  readonly applicant?: string;
  /** It is being removed, and stays only until etcd has no member for it. */
  readonly isLeaving?: true;
}

interface Contents {
  format: number;
  /** Ids are never reused. */
  nextNumber: number;
  nodes: RosterNode[];
  invitations: { hash: string; expiresAtMs: number; usedBy?: NodeId }[];
}

export function endpointsOf({ advertisedHost: host, ...ports }: Addresses, runsEtcd: boolean): Endpoints {
  const etcd = { clientUrl: etcdUrl(host, ports.etcdPort), peerUrl: etcdUrl(host, ports.etcdPeerPort) };
  return { peerAddress: formatAddress(host, ports.peerPort), ...(runsEtcd && { etcd }) };
}

const addressesOf = ({ peerAddress, etcd }: Endpoints): string[] =>
  [peerAddress, ...Object.values(etcd ?? {})].map((url) => url.replace('https://', ''));

export const foundingRoster = (founder: RosterNode): Buffer =>
  Buffer.from(JSON.stringify({ format: FORMAT, nextNumber: 2, nodes: [founder], invitations: [] } satisfies Contents));

/** Who belongs to the cluster and who is invited. It is kept beside the journal, which a new node cannot yet read. */
export class Roster {
  readonly #client: EtcdClient;
  readonly #identity: string;
  readonly #reader: NodeId;

  /** @param identity The journal's, so that another cluster's roster is never taken for this one's. */
  constructor(client: EtcdClient, identity: string, reader: NodeId) {
    this.#client = client;
    this.#identity = identity;
    this.#reader = reader;
  }

  async nodes(): Promise<RosterNode[]> {
    return (await this.#read()).contents.nodes;
  }

  invite(hash: string, expiresAtMs: number): Promise<void> {
    return this.#change((contents) => {
      const open = contents.invitations.filter((other) => other.hash !== hash && isUnexpired(other));
      if (open.length >= OPEN_INVITATIONS_MAX) {
        throw new CommandError('IllegalOperation', `${open.length} invitations have yet to expire; wait until some do`);
      }
      contents.invitations = [...open, { hash, expiresAtMs }];
    });
  }

  /** Spends the invitation. Only the same applicant can present it again, and is given the same id. */
  admit(hash: string, applicant: string, endpoints: Endpoints): Promise<{ nodeId: NodeId; nodes: RosterNode[] }> {
    return this.#change((contents) => {
      const invitation = contents.invitations.find((candidate) => candidate.hash === hash);
      const known = contents.nodes.find((node) => node.applicant === applicant);
      const refusal = (problem: string) => new Error(`${problem}. Get another with \`tesela node invite\`.`);
      if (!invitation) throw refusal('The invitation has expired, or never existed');
      if (invitation.usedBy !== undefined && invitation.usedBy !== known?.id) {
        throw refusal(`The invitation was already used, by ${invitation.usedBy}`);
      }
      if (!isUnexpired(invitation)) {
        throw refusal(
          `The invitation has expired by the inviting node's clock, which says ${new Date().toISOString()}`,
        );
      }

      const others = contents.nodes.filter((node) => node !== known);
      for (const address of addressesOf(endpoints)) {
        const owner = others.find((node) => addressesOf(node).includes(address))?.id;
        if (owner) {
          throw new Error(`${address} belongs to ${owner}. To replace it, run \`tesela node remove ${owner}\`.`);
        }
      }
      const id = known?.id ?? `n${contents.nextNumber++}`;
      invitation.usedBy = id;
      contents.nodes = [...others, { id, ...endpoints, applicant }];
      return { nodeId: id, nodes: contents.nodes };
    });
  }

  relocate(id: NodeId, endpoints: Endpoints): Promise<RosterNode[]> {
    return this.#change((contents) => {
      contents.nodes = contents.nodes.map((node) => (node.id === id ? { ...node, ...endpoints } : node));
      return contents.nodes;
    });
  }

  markLeaving(id: NodeId): Promise<void> {
    return this.#change((contents) => {
      contents.nodes = contents.nodes.map((node) => (node.id === id ? { ...node, isLeaving: true } : node));
    });
  }

  remove(id: NodeId): Promise<void> {
    return this.#change((contents) => {
      contents.nodes = contents.nodes.filter((node) => node.id !== id);
    });
  }

  async #read(): Promise<{ contents: Contents; modRevision: string }> {
    const { outcomes } = await this.#client.request('Txn', {
      compare: [{ key: KEYS.identity, target: 'VALUE', value: this.#identity }],
      success: [{ range: { key: KEYS.roster } }],
    });
    const stored = outcomes[0]?.range?.kvs[0];
    if (!stored) throw new Error("etcd does not hold this cluster's roster: it was wiped, or it is another etcd");
    const contents: Contents = JSON.parse(stored.value.toString());
    checkFormat("The cluster's roster", contents.format, FORMAT);
    // A stale read or a restored backup must not make a node believe that it was removed.
    if (contents.nextNumber <= Number(this.#reader.slice(1))) throw new Error(`etcd's roster predates ${this.#reader}`);
    return { contents, modRevision: stored.modRevision };
  }

  /** A repeated request can report a conflict with itself, so an edit must be harmless to run on its own result. */
  async #change<Result>(edit: (contents: Contents) => Result): Promise<Result> {
    for (;;) {
      const { contents, modRevision } = await this.#read();
      const result = edit(contents);
      const { succeeded } = await this.#client.request('Txn', {
        compare: [{ key: KEYS.roster, target: 'MOD_REVISION', modRevision }],
        success: [{ put: { key: KEYS.roster, value: Buffer.from(JSON.stringify(contents)) } }],
      });
      if (succeeded) return result;
    }
  }
}
