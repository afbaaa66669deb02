import type { NodeId } from '../../engine/base/peers.js';
import { formatAddress } from '../system/hosts.js';
import { type Addresses, etcdUrl } from './addresses.js';

/** How to reach a node and, if it runs one, its etcd member. */
export interface Endpoints {
  readonly peerAddress: string;
  readonly etcd?: { readonly clientUrl: string; readonly peerUrl: string } | undefined;
}

/** What a node says of itself. It keeps its own entry in the roster up to date. */
export interface Profile extends Endpoints {
  /** Names its data directory, which tells a node that has restarted from one that has lost its disk. */
  readonly applicant?: string | undefined;
  /** The certificates of the node's signing keys. There is one, or two while it changes keys. */
  readonly certificates: readonly string[];
  readonly keyGeneration: number;
  readonly zone?: string | undefined;
  readonly version?: string | undefined;
}

export interface RosterNode extends Profile {
  readonly id: NodeId;
  /** It is being removed, and stays only until etcd has no member for it. */
  readonly isLeaving?: true | undefined;
}

/** Who belongs to the cluster, where they are, and by which keys they are known. */
export interface Roster {
  /** Rises with each change of the roster, and with each new voter, so that copies can be compared. */
  readonly serial: number;
  /** A node whose key is of an earlier generation replaces it. */
  readonly keyGeneration: number;
  readonly nodes: readonly RosterNode[];
}

/** What a roster says of a data directory. One that is `replaced` has had its node's id taken over by an empty one. */
export type Standing = 'member' | 'removed' | 'replaced';

export function standingIn({ nodes }: Pick<Roster, 'nodes'>, id: NodeId, applicant: string | undefined): Standing {
  const node = nodes.find((other) => other.id === id);
  if (!node) return 'removed';
  // Format 1 gave the founder's directory no name in the roster.
  return node.applicant === undefined || node.applicant === applicant ? 'member' : 'replaced';
}

export function endpointsOf({ advertisedHost: host, ...ports }: Addresses, runsEtcd: boolean): Endpoints {
  const etcd = { clientUrl: etcdUrl(host, ports.etcdPort), peerUrl: etcdUrl(host, ports.etcdPeerPort) };
  return { peerAddress: formatAddress(host, ports.peerPort), ...(runsEtcd && { etcd }) };
}

export const certificatesOf = ({ nodes }: Roster): string[] => nodes.flatMap(({ certificates }) => certificates);

/**
 * In format 1 every node signed its certificates with the cluster's authority. That counts as the key of generation 0,
 * so the first thing that upgraded nodes do is an ordinary rotation, which gives each a key of its own.
 */
export const upgradeRoster = (nodes: readonly RosterNode[], authorityCert: string): Roster => ({
  serial: 0,
  keyGeneration: 1,
  nodes: nodes.map((node) => ({ ...node, certificates: [authorityCert], keyGeneration: 0 })),
});
