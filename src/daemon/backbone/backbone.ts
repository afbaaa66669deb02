import { randomBytes } from 'node:crypto';
import { CommandError } from '../../engine/base/errors.js';
import type { NodeId, Peers } from '../../engine/base/peers.js';
import type { Journal } from '../../engine/storage/journal/journal.js';
import { EmbeddedJournal } from '../journal/embedded.js';

/** A single node, and the founder of a cluster. */
export const FIRST_NODE: NodeId = 'n1';

export const newClusterId = (): string => randomBytes(8).toString('hex').toUpperCase();

/** A node's part in the cluster's own etcd. A learner is on its way to being a voter. */
export type EtcdRole = 'voter' | 'learner' | 'none';
export type Roles = Readonly<Record<NodeId, EtcdRole>>;

/** What carries a node's records and messages: local files, or etcd and links to other machines. */
export interface Backbone {
  readonly mode: 'single' | 'cluster';
  readonly nodeId: NodeId;
  readonly journal: Journal;
  readonly peers: Peers;
  /** The host by which other machines know this node. */
  readonly advertisedHost?: string;
  readonly peerAddress: string;
  /** Every node that was admitted and not yet taken out, whether or not the journal has heard from it. */
  readonly nodeIds: readonly NodeId[];
  /** Of the nodes that have an etcd member. */
  readonly roles: Roles;
  /** Resolves if this node is taken out. The journal may never tell it so, since it loses its etcd member. */
  readonly removed: Promise<void>;
  /** Peer addresses to fetch a snapshot from, for a node that has no state or is stranded. */
  donors(): Promise<string[]>;
  invite(expiresInSeconds: number): Promise<{ token: string; expiresAt: Date }>;
  /** Throws, changing nothing, if removing the node would be unsafe. Called before the engine drains it. */
  checkRemoval(node: NodeId): Promise<void>;
  /** Takes the node out of etcd, after the engine has drained it and recorded its removal. */
  remove(node: NodeId): Promise<void>;
  close(): Promise<void>;
}

export function openSingle(journalDirectory: string): Backbone {
  const journal = new EmbeddedJournal(journalDirectory);
  const refuse = (): Promise<never> =>
    Promise.reject(
      new CommandError('IllegalOperation', 'This is a single node. Restart it with `tesela start --cluster` first.'),
    );
  return {
    mode: 'single',
    nodeId: FIRST_NODE,
    journal,
    peers: { call: refuse, disconnect() {}, serve() {} },
    peerAddress: '',
    nodeIds: [FIRST_NODE],
    roles: {},
    removed: new Promise(() => {}),
    donors: async () => [],
    invite: refuse,
    checkRemoval: refuse,
    remove: refuse,
    close: () => journal.close(),
  };
}
