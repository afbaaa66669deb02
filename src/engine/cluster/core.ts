import type { CommandError } from '../base/errors.js';
import type { Log } from '../base/log.js';
import type { Origins } from '../base/origin.js';
import type { NodeId } from '../base/peers.js';
import type { Sliced } from '../base/structures/sliced.js';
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
  readonly origins: Origins;
  /** Resolves once this node has applied every write that was acknowledged, anywhere, before the call. */
  barrier(): Promise<void>;
  /** A barrier that also shows that the journal has a majority, and so could take a write. */
  confirmMajority(): Promise<void>;
  /** Makes everything applied so far durable. A failure halts the node. */
  checkpoint(): Promise<void>;
  /** Has the apply loop run the action between two records. A failure halts the node, which rejects the promise. */
  change<T>(action: (replica: Replica) => T): Promise<T>;
  /** For a read of the store's present rows, which in the middle of a record may hold a part of a commit. */
  betweenRecords<T>(read: () => T): Promise<T>;
  changeInSlices<T>(work: (replica: Replica) => Sliced<T>): Promise<T>;
  /** Halts the node if the disk is to blame for the error, and then returns what to tell clients. */
  haltOnFault(error: unknown): CommandError | undefined;
  /** Throws an error that drivers retry on if this node has lost the journal or is closed. */
  checkServing(): void;
}
