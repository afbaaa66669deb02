import type { Replica } from './apply/replica.js';
import type { Links } from './cluster/links.js';
import type { NodeId } from './cluster/peers.js';
import type { CommandError } from './errors.js';
import type { JournalWriter } from './journal/writer.js';
import type { Log } from './log.js';
import type { ClusterState } from './state/cluster-state.js';
import type { Clock } from './time/clock.js';

/** What the engine's services share. They read the replica, and change it only by way of the journal. */
export interface Core {
  readonly nodeId: NodeId;
  readonly clock: Clock;
  readonly log: Log;
  readonly replica: Replica;
  readonly state: ClusterState;
  readonly writer: JournalWriter;
  readonly links: Links;
  /** Resolves once this node has applied every write that was acknowledged, anywhere, before the call. */
  barrier(): Promise<void>;
  /** Makes everything applied so far durable. A failure halts the node. */
  checkpoint(): void;
  /** Changes the store outside apply. A failure halts the node, and then it throws as `checkServing` does. */
  change(action: () => void): void;
  /** Halts the node if the disk is to blame for the error, and then returns what to tell clients. */
  haltOnFault(error: unknown): CommandError | undefined;
  /** Throws an error that drivers retry on if this node has lost the journal or is closed. */
  checkServing(): void;
}
