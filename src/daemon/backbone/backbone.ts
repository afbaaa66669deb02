import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import type { NodeId, Peers } from '../../engine/base/peers.js';
import type { Journal } from '../../engine/storage/journal/journal.js';

/** A single node, and the founder of a cluster. */
export const FIRST_NODE: NodeId = 'n1';

export const INVITATION_SECONDS_MAX = 30 * 24 * 60 * 60;

export const newClusterId = (): string => randomBytes(8).toString('hex').toUpperCase();

/** Where a node keeps its keys, and what it knows of its cluster. */
export const clusterDirectory = (dataDir: string): string => join(dataDir, 'cluster');

/** A node's part in the cluster's own etcd. A learner is on its way to being a voter. */
export type EtcdRole = 'voter' | 'learner' | 'none';
export type Roles = Readonly<Record<NodeId, EtcdRole>>;

/** The certificate that a node shows its clients. */
export interface ClientsCertificate {
  /** Undefined if clients are served without TLS. */
  readonly certificateExpiresAtMs: number | undefined;
  /** Called when the authority has been replaced. */
  renewCertificate(): Promise<void>;
}

export interface NodeHealth {
  readonly id: NodeId;
  /** Of Tesela, as of the node's last start. */
  readonly version: string | undefined;
  /** It is running, but with a release that cannot work with this one. */
  readonly runsOtherRelease?: true | undefined;
  /** Whether it answers this node. What follows is its own word, and is absent if it does not answer. */
  readonly isAnswering: boolean;
  readonly hasMajority?: boolean | undefined;
  /** The earlier of its certificate for clients and, if the operator runs etcd, the one for that. */
  readonly certificateExpiresAtMs?: number | undefined;
  /** Why its etcd member keeps dying, if it does. */
  readonly memberFault?: string | undefined;
}

/** What a node knows without the journal, and so knows when the majority is gone too. */
export interface Health {
  /** Whether this node reaches a majority of etcd's voters. */
  readonly hasMajority: boolean;
  /** Absent unless the nodes run etcd themselves. */
  readonly voters?: { readonly wanted: number; readonly ready: number } | undefined;
  readonly nodes: readonly NodeHealth[];
}

/** What carries a node's records and messages: local files, or etcd and connections to other machines. */
export interface Backbone {
  readonly mode: 'single' | 'cluster';
  readonly nodeId: NodeId;
  readonly journal: Journal;
  readonly peers: Peers;
  /** The host by which other machines know this node. */
  readonly advertisedHost?: string;
  readonly zone?: string | undefined;
  readonly peerAddress: string;
  /** Every node that was admitted and not yet taken out, whether or not the journal has heard from it. */
  readonly nodeIds: readonly NodeId[];
  /** Of the nodes that have an etcd member. */
  readonly roles: Roles;
  /** As of a second ago. */
  readonly health: Health;
  /** Resolves if this node is taken out. The journal may never tell it so, since the others stop trusting it. */
  readonly removed: Promise<void>;
  /** Resolves with the reason if this directory must never run again, as when it has forked the cluster. */
  readonly expelled: Promise<Error>;
  /** Asks every node and every etcd member now, so that `health` is fresh. */
  checkHealth(): Promise<void>;
  /** Peer addresses to fetch a snapshot from, for a node that has no state or is stranded. */
  donors(): Promise<string[]>;
  invite(expiresInSeconds: number): Promise<{ token: string; expiresAt: Date }>;
  /** Throws, changing nothing, if removing the node would be unsafe. Called before the engine drains it. */
  checkRemoval(node: NodeId): Promise<void>;
  /** Takes the node out of etcd and withdraws trust in it, after the engine has drained it and recorded its removal. */
  remove(node: NodeId): Promise<void>;
  /** Replaces every node's key and the authority that clients trust. Returns the new authority's certificate. */
  rotateKeys(): Promise<string>;
  close(): Promise<void>;
}
