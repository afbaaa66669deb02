import { existsSync, renameSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Clock } from '../clock.js';
import type { ClusterTime } from '../cluster-time.js';
import type { Core } from '../core.js';
import { CommandError } from '../errors.js';
import { syncDirectory } from '../files.js';
import { HISTORY_DIRECTORY } from '../history/segments.js';
import type { SizedMark } from '../journal/record.js';
import { Operation } from '../operation.js';
import { STORE_FILE } from '../store/database.js';
import type { Peers } from './peers.js';
import { callPeer, Method } from './rpc.js';
import { readPiece, type SnapshotFile, writeSnapshot } from './snapshot-files.js';

export interface Manifest {
  readonly position: number;
  readonly time: ClusterTime;
  readonly files: readonly SnapshotFile[];
}

/** Who copies a snapshot, and how to tell that they have stopped. */
export interface Borrower {
  /** Whether it will follow the journal from the snapshot's position. */
  readonly follows: boolean;
  /** Whether it has stopped reading, so that another may begin. */
  isDone(idleMs: number): boolean;
}

interface Loan {
  readonly borrower: Borrower;
  readonly mark: SizedMark;
  readonly files: ReadonlyMap<string, SnapshotFile>;
  readAtMs: number;
  thaw(): void;
}

/** Asks for a snapshot past a position. */
const OPEN = new Method<number, Manifest>('openSnapshot');
const READ = new Method<{ position: number; path: string; start: number }, Buffer>('readSnapshot');

const PEER: Borrower = { follows: true, isDone: (idleMs) => idleMs >= 1000 };
/** How long after the last read the journal is still held for a peer, which has yet to announce itself. */
const HOLD_MS = 10_000;
const CALL_TIMEOUT_MS = 5000;

/** Lends this node's last checkpoint to one other node or one backup at a time, while it goes on serving. */
export class SnapshotDonor {
  #loan: Loan | undefined;

  constructor(private readonly core: Core) {
    core.links.service.on(OPEN, (after) => {
      if (core.state.head.applied.position <= after) throw new Error('this node is no further than the one that asks');
      return this.open(PEER);
    });
    core.links.service.on(READ, ({ position, path, start }) => this.read(position, path, start));
  }

  /** Where the journal must be kept from, for this node and for the receiver. */
  get neededFrom(): SizedMark {
    return this.#loan?.borrower.follows ? this.#loan.mark : this.core.replica.saved;
  }

  /** Ends the loan if its borrower is done, and has had that long to begin following. */
  endIfDone(holdMs = HOLD_MS): void {
    const loan = this.#loan;
    if (!loan) return;
    const idleMs = this.core.clock.monotonicMs() - loan.readAtMs;
    if (!loan.borrower.isDone(idleMs) || (loan.borrower.follows && idleMs < holdMs)) return;
    loan.thaw();
    this.#loan = undefined;
  }

  open(borrower: Borrower): Manifest {
    const { replica, clock } = this.core;
    this.core.checkServing();
    this.endIfDone(0);
    if (this.#loan) {
      throw new CommandError('ConflictingOperationInProgress', 'This node is busy with another backup or snapshot');
    }
    this.core.checkpoint();
    const segments = [...replica.history.archive.segments.files()];
    const files = [
      { path: STORE_FILE, bytes: replica.store.bytes },
      ...segments.map(([name, bytes]) => ({ path: `${HISTORY_DIRECTORY}/${name}`, bytes })),
    ];
    this.#loan = {
      borrower,
      mark: replica.saved,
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
    const file = loan?.mark.position === position ? loan.files.get(path) : undefined;
    if (!loan || !file) throw new CommandError('SnapshotTooOld', 'The snapshot is no longer kept, or has no such file');
    loan.readAtMs = this.core.clock.monotonicMs();
    return readPiece(this.core.replica.store.directory, file, start);
  }
}

export const hasState = (directory: string): boolean => existsSync(join(directory, STORE_FILE));

/**
 * Replaces a closed state directory with a copy of a donor's, which must be past `after`. A failure leaves the old
 * state as it was, and a crash leaves the old state, the new one or none.
 */
export async function installSnapshot(
  directory: string,
  after: number,
  donor: string,
  peers: Peers,
  clock: Clock,
): Promise<void> {
  const call = <Request, Reply>(method: Method<Request, Reply>, request: Request) =>
    new Operation(clock, CALL_TIMEOUT_MS).wait(callPeer(peers, donor, method, request));
  const [incoming, outgoing] = [`${directory}.incoming`, `${directory}.outgoing`];
  for (const path of [incoming, outgoing]) rmSync(path, { recursive: true, force: true });

  const { position, files } = await call(OPEN, after);
  await writeSnapshot(incoming, files, ({ path }, start) => call(READ, { position, path, start }));
  if (existsSync(directory)) renameSync(directory, outgoing);
  renameSync(incoming, directory);
  syncDirectory(dirname(directory));
  rmSync(outgoing, { recursive: true, force: true });
}
