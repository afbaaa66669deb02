import type { CommandError } from '../base/errors.js';
import type { Log } from '../base/log.js';
import type { Origins } from '../base/origin.js';
import type { NodeId } from '../base/peers.js';
import type { Sliced } from '../base/structures/sliced.js';
import type { Clock } from '../base/time/clock.js';
import type { Scheduler } from '../base/time/scheduler.js';
import type { Replica } from '../storage/apply/replica.js';
import type { ReplicaView } from '../storage/apply/replica-view.js';
import type { JournalWriter } from '../storage/journal/writer.js';
import type { ClusterState } from '../storage/state/cluster-state.js';
import type { Links } from './links.js';

// The four ways in which code can depend on its node. Each adds to the one before, and code takes the first that will do.

/** Reads what this node has applied. */
export interface LocalCore {
  readonly nodeId: NodeId;
  readonly clock: Clock;
  readonly scheduler: Scheduler;
  readonly log: Log;
  readonly replica: ReplicaView;
  readonly state: ClusterState;
  /** Throws an error that drivers retry on if this node has lost the journal or is closed. */
  checkServing(): void;
}

/** Also reads from other nodes, and catches up with them. */
export interface ReadCore extends LocalCore {
  readonly links: Links;
  /** Resolves once this node has applied every write that was acknowledged, anywhere, before the call. */
  barrier(): Promise<void>;
  /** For a read of the store's present rows, which in the middle of a record may hold a part of a commit. */
  betweenRecords<T>(read: () => T): Promise<T>;
}

/** Also proposes commits and controls to the journal. */
export interface WriteCore extends ReadCore {
  readonly writer: JournalWriter;
  readonly origins: Origins;
  /** A barrier that also shows that the journal has a majority, and so could take a write. */
  confirmMajority(): Promise<void>;
}

/** Also hands work to the apply loop, which alone can change the store. A failure of such work halts the node. */
export interface UpkeepCore extends WriteCore {
  /** Makes everything applied so far durable. */
  checkpoint(): Promise<void>;
  /** Has the apply loop run the action between two records, while the storage thread is idle. */
  change<T>(action: (replica: Replica) => T): Promise<T>;
  /** The storage thread may be busy meanwhile, so the work must write neither to SQLite nor to history's files. */
  changeInSlices<T>(work: (replica: Replica) => Sliced<T>): Promise<T>;
  /** Halts the node if the disk is to blame for the error. Once the node has ended, it returns what to tell clients. */
  haltOnFault(error: unknown): CommandError | undefined;
}
