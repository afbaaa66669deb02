import type { CommandError } from '../base/errors.js';
import type { Log } from '../base/log.js';
import type { NodeId } from '../base/peers.js';
import type { Clock } from '../base/time/clock.js';
import type { Scheduler } from '../base/time/scheduler.js';
import type { Replica } from '../storage/apply/replica.js';
import type { JournalWriter } from '../storage/journal/writer.js';
import type { ClusterState } from '../storage/state/cluster-state.js';
import type { Links } from './links.js';

/** What the engine's services share. They read the replica, and change it only by way of the journal. */
export interface Core {
  readonly nodeId: NodeId;
  readonly clock: Clock;
  readonly scheduler: Scheduler;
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
