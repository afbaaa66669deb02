import type { ClusterTime } from '../cluster-time.js';
import type { Core } from '../core.js';
import { CommandError, unsupported } from '../errors.js';
import { HISTORY_DIRECTORY } from '../history/files.js';
import { STORE_FILE } from '../store/database.js';
import { readPiece, type SnapshotFile } from './snapshot-files.js';

export interface Manifest {
  readonly position: number;
  readonly time: ClusterTime;
  readonly files: readonly SnapshotFile[];
}

/** Who copies a snapshot, and how to tell that they have stopped. */
export interface Borrower {
  /** Whether it has stopped reading, so that another may begin. */
  isDone(idleMs: number): boolean;
}

interface Loan {
  readonly borrower: Borrower;
  readonly position: number;
  readonly files: ReadonlyMap<string, SnapshotFile>;
  readAtMs: number;
  thaw(): void;
}

/** Lends this node's last checkpoint to one backup at a time, while it goes on serving. */
export class SnapshotDonor {
  #loan: Loan | undefined;

  constructor(private readonly core: Core) {}

  endIfDone(): void {
    const loan = this.#loan;
    if (!loan) return;
    const idleMs = this.core.clock.monotonicMs() - loan.readAtMs;
    if (!loan.borrower.isDone(idleMs)) return;
    loan.thaw();
    this.#loan = undefined;
  }

  open(borrower: Borrower): Manifest {
    const { replica, clock } = this.core;
    this.core.checkServing();
    this.endIfDone();
    if (!holdsEverything(this.core)) throw unsupported('a backup through a node that does not hold all of the data');
    if (this.#loan) {
      throw new CommandError('ConflictingOperationInProgress', 'This node is busy with another backup');
    }
    this.core.checkpoint();
    const segments = [...replica.history.archive.files.files()];
    const files = [
      { path: STORE_FILE, bytes: replica.store.bytes },
      ...segments.map(([name, bytes]) => ({ path: `${HISTORY_DIRECTORY}/${name}`, bytes })),
    ];
    this.#loan = {
      borrower,
      position: replica.saved.position,
      files: new Map(files.map((file) => [file.path, file])),
      readAtMs: clock.monotonicMs(),
      thaw: replica.store.freeze(),
    };
    return { position: replica.saved.position, time: replica.time, files };
  }

  read(position: number, path: string, start: number): Buffer {
    // Closing the store writes to its file.
    this.core.checkServing();
    const loan = this.#loan;
    const file = loan?.position === position ? loan.files.get(path) : undefined;
    if (!loan || !file) throw new CommandError('SnapshotTooOld', 'The snapshot is no longer kept, or has no such file');
    loan.readAtMs = this.core.clock.monotonicMs();
    return readPiece(this.core.replica.store.directory, file, start);
  }
}

const holdsEverything = ({ state, nodeId }: Core): boolean =>
  [state.ranges, state.segments].every(({ placements }) =>
    placements.groups().every(({ nodes }) => nodes.includes(nodeId)),
  );
