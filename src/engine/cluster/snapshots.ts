import {
  closeSync,
  existsSync,
  fsyncSync,
  mkdirSync,
  openSync,
  readSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import type { Clock } from '../clock.js';
import type { Core } from '../core.js';
import { syncDirectory } from '../files.js';
import { HISTORY_DIRECTORY } from '../history/segments.js';
import type { SizedMark } from '../journal/record.js';
import { Operation } from '../operation.js';
import { STORE_FILE } from '../store/database.js';
import type { Peers } from './peers.js';
import { callPeer, Method } from './rpc.js';

// A snapshot is a checkpoint's files as they are: the SQLite database and the history segments.

interface Manifest {
  readonly position: number;
  readonly files: readonly (readonly [path: string, bytes: number])[];
}

/** Asks for a snapshot past a position. */
const OPEN = new Method<number, Manifest>('openSnapshot');
const READ = new Method<{ position: number; path: string; start: number }, Buffer>('readSnapshot');

const PIECE_BYTES = 1024 * 1024;
/** A copy that has not been read for this long has ended, and another may begin. */
const IDLE_MS = 1000;
/** How long after the last read the journal is still held for the receiver, which has yet to announce itself. */
const HOLD_MS = 10_000;
const CALL_TIMEOUT_MS = 5000;

/** Lends this node's last checkpoint to one other node at a time, while it goes on serving. */
export class SnapshotDonor {
  #loan: { readonly mark: SizedMark; readonly files: Map<string, number>; readAtMs: number; thaw(): void } | undefined;

  constructor(private readonly core: Core) {
    core.links.service.on(OPEN, (after) => this.#open(after));
    core.links.service.on(READ, ({ position, path, start }) => this.#read(position, path, start));
  }

  /** Where the journal must be kept from, for this node and for the receiver. */
  get neededFrom(): SizedMark {
    return this.#loan?.mark ?? this.core.replica.saved;
  }

  endIfIdleFor(idleMs = HOLD_MS): void {
    if (!this.#loan || this.core.clock.monotonicMs() - this.#loan.readAtMs < idleMs) return;
    this.#loan.thaw();
    this.#loan = undefined;
  }

  #open(after: number): Manifest {
    const { replica, clock, state } = this.core;
    this.core.checkServing();
    this.endIfIdleFor(IDLE_MS);
    if (this.#loan) throw new Error('this node is busy with another snapshot');
    if (state.head.applied.position <= after) throw new Error('this node is no further than the one that asks');
    this.core.checkpoint();
    const files = new Map([[STORE_FILE, statSync(join(replica.store.directory, STORE_FILE)).size]]);
    for (const [name, bytes] of replica.history.archive.segments.files()) {
      files.set(`${HISTORY_DIRECTORY}/${name}`, bytes);
    }
    this.#loan = { mark: replica.saved, files, readAtMs: clock.monotonicMs(), thaw: replica.store.freeze() };
    return { position: replica.saved.position, files: [...files] };
  }

  #read(position: number, path: string, start: number): Buffer {
    const loan = this.#loan;
    const bytes = loan?.mark.position === position ? loan.files.get(path) : undefined;
    if (!loan || bytes === undefined) throw new Error('the snapshot is no longer kept');
    loan.readAtMs = this.core.clock.monotonicMs();
    const piece = Buffer.allocUnsafe(Math.min(PIECE_BYTES, bytes - start));
    const file = openSync(join(this.core.replica.store.directory, path), 'r');
    try {
      return piece.subarray(0, readSync(file, piece, 0, piece.length, start));
    } finally {
      closeSync(file);
    }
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
  mkdirSync(join(incoming, HISTORY_DIRECTORY), { recursive: true });
  for (const [path, bytes] of files) {
    if (path !== STORE_FILE && !/^history\/\d+\.\w+$/.test(path)) {
      throw new Error(`a snapshot names the file ${JSON.stringify(path)}`);
    }
    const file = openSync(join(incoming, path), 'w');
    try {
      for (let start = 0; start < bytes; start += PIECE_BYTES) {
        writeFileSync(file, await call(READ, { position, path, start }));
      }
      fsyncSync(file);
    } finally {
      closeSync(file);
    }
  }
  syncDirectory(join(incoming, HISTORY_DIRECTORY));
  syncDirectory(incoming);
  if (existsSync(directory)) renameSync(directory, outgoing);
  renameSync(incoming, directory);
  syncDirectory(dirname(directory));
  rmSync(outgoing, { recursive: true, force: true });
}
