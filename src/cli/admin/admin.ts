import type { Document, MongoClient, RunCommandOptions, Timestamp } from 'mongodb';
import { Failure } from '../failure.js';

/** Long enough for a cluster to replace a dead leader several times over. */
export const COMMAND_TIMEOUT_MS = 30_000;
/** A node that is removed first hands over all that it leads. */
const DRAIN_TIMEOUT_MS = 10 * 60_000;
/** Longer than the node itself waits for a rotation. */
const ROTATION_TIMEOUT_MS = 6 * 60_000;

/** What the nodes know of each other without the journal. */
export interface NodeHealth {
  id: string;
  /** Where it serves clients. */
  address: string;
  zone?: string;
  version?: string;
  /** Its part in the cluster's own etcd. */
  etcd: 'voter' | 'learner' | 'none';
  runsOtherRelease?: true;
  /** Whether it answers the node that was asked. The fields below are what it reports of itself. */
  isAnswering: boolean;
  hasMajority?: boolean;
  certificateExpiresAt?: Date;
  /** Why its etcd member keeps dying, if it does. */
  memberFault?: string;
}

/** Of the cluster's own etcd. */
export interface VoterCounts {
  wanted: number;
  ready: number;
}

export interface NodeInfo extends NodeHealth {
  state: 'live' | 'joining' | 'leaving' | 'draining' | 'down';
  /** How many ranges it leads, and how many it is a replica of. */
  leads: number;
  holds: number;
}

export interface Replication {
  total: number;
  moving: number;
  underReplicated: number;
  unavailable: number;
  inOneZone: number;
}

export interface ClusterStatus {
  version: string;
  clusterId: string;
  /** The node that answered. */
  node: string;
  mode: 'single' | 'cluster';
  nodes: NodeInfo[];
  voters?: VoterCounts;
  history: {
    retentionSeconds: number;
    imageRetentionSeconds: number | null;
    /** The earliest time at which a stream can start. */
    oldestTime: Timestamp;
    newestTime: Timestamp;
    bytes: number;
    imageBytes: number;
  };
  disk: { documentBytes: number; journalBytes: number; freeBytes: number };
  /** Of the whole cluster: one sample a second, oldest first. */
  rates: { commitsPerSecond: number[]; eventsPerSecond: number[] };
  /** Why the node refuses writes, if it does. */
  writeRefusal?: string;
  collections: number;
  ranges: number;
  replication: {
    replicas: number;
    storingNodes: number;
    balancer: boolean;
    ranges: Replication;
    segments: Replication;
  };
  /** How many have fallen out of history. */
  lostConsumers: number;
  streams: number;
}

/** The stretch of history that a cluster keeps, and what it knows of one scope. */
export interface HistoryInfo {
  clusterId: string;
  /** The id that the cluster had before any restore. */
  firstClusterId: string;
  oldestTime: Timestamp;
  newestTime: Timestamp;
  exists?: boolean;
  keepsImages?: boolean;
}

/** What a retention setting applies to. `consumers` is the history that is kept for consumers that are behind. */
export type Retained = 'history' | 'images' | 'consumers';

/** The administrative commands that a node answers, with their replies typed. */
export class Admin {
  constructor(readonly client: MongoClient) {}

  async run<Reply = Document>(command: Document, options: RunCommandOptions = {}): Promise<Reply> {
    return (await this.client.db('admin').command(command, { timeoutMS: COMMAND_TIMEOUT_MS, ...options })) as Reply;
  }

  status(options: { approximate?: true } = {}): Promise<ClusterStatus> {
    return this.run({ teselaStatus: 1, ...options });
  }

  /** @param scope A namespace or a database. The right to watch it is then enough. */
  history(scope?: string): Promise<HistoryInfo> {
    return this.run({ teselaHistory: 1, scope }, { ignoreUndefined: true });
  }

  /** The cluster parameters, by name. */
  async parameters(): Promise<Map<string, Document>> {
    const { clusterParameters } = await this.run<{ clusterParameters: Document[] }>({ getClusterParameter: '*' });
    return new Map(clusterParameters.map((parameter) => [parameter._id, parameter]));
  }

  async setParameter(name: string, value: Document): Promise<void> {
    await this.run({ setClusterParameter: { [name]: value } });
  }

  invite(expiresInSeconds?: number): Promise<{ token: string; expiresAt: Date }> {
    return this.run({ teselaInvite: 1, expiresInSeconds }, { ignoreUndefined: true });
  }

  /** Returns the new authority's certificate, in PEM. */
  async rotateKeys(): Promise<string> {
    return (await this.run({ teselaRotateKeys: 1 }, { timeoutMS: ROTATION_TIMEOUT_MS })).authority;
  }

  async removeNode(id: string): Promise<void> {
    await this.run({ teselaRemoveNode: id }, { timeoutMS: DRAIN_TIMEOUT_MS });
  }
}

/** The node with this id or address. */
export function findNode(nodes: readonly NodeInfo[], name: string): NodeInfo {
  const wanted = name.trim().toLowerCase();
  const node = nodes.find(({ id, address }) => wanted === id.toLowerCase() || wanted === address.toLowerCase());
  if (node) return node;
  const known = nodes.map(({ id, address }) => `${id} (${address})`).join(', ');
  throw new Failure('failed', `The cluster has no node "${name}".`, `Its nodes are ${known}.`);
}
