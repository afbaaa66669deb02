import type { NodeId, Peers } from '../engine/cluster/peers.js';
import { CommandError } from '../engine/errors.js';
import type { Journal } from '../engine/journal/journal.js';
import { EmbeddedJournal } from './journal/embedded.js';

/** What carries a node's records and messages: local files, or etcd and links to other machines. */
export interface Backbone {
  readonly mode: 'single' | 'cluster';
  readonly nodeId: NodeId;
  readonly journal: Journal;
  readonly peers: Peers;
  readonly peerAddress: string;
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
    nodeId: 'n1',
    journal,
    peers: { call: refuse, disconnect() {}, serve() {} },
    peerAddress: '',
    donors: async () => [],
    invite: refuse,
    checkRemoval: refuse,
    remove: refuse,
    close: () => journal.close(),
  };
}
