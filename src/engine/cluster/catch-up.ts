import { existsSync, renameSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { decode, encode } from '../codec.js';
import type { Core } from '../core.js';
import { syncDirectory } from '../files.js';
import { Archive } from '../history/archive.js';
import type { SizedMark } from '../journal/record.js';
import { SegmentTable } from '../state/segments.js';
import { STORE_FILE } from '../store/database.js';
import { type SharedState, Store } from '../store/store.js';
import type { Clock } from '../time/clock.js';
import { Operation } from '../time/operation.js';
import type { Peers } from './peers.js';
import { callPeer, Method } from './rpc.js';

// A node that is new, or has fallen behind the trimmed journal, takes the state that all nodes share from another.
// It then follows the journal, and copies its documents and history like any other new replica.

/** Asks for the state past a position. */
const OPEN = new Method<number, { position: number; bytes: number }>('openState');
const READ = new Method<{ position: number; start: number }, Buffer>('readState');

const PIECE_BYTES = 1024 * 1024;
/** How long after the last read the journal is still held for the receiver, which has yet to announce itself. */
const HOLD_MS = 10_000;
/** Receivers that arrive this close together share one image. */
const SHARED_FOR_MS = 1000;
const CALL_TIMEOUT_MS = 5000;

export class StateDonor {
  #image: { readonly mark: SizedMark; readonly bytes: Buffer; readAtMs: number } | undefined;

  constructor(private readonly core: Core) {
    core.links.service.on(OPEN, (after) => this.#open(after));
    core.links.service.on(READ, ({ position, start }) => {
      const image = this.#image;
      if (image?.mark.position !== position) throw new Error('that state is no longer kept');
      image.readAtMs = core.clock.monotonicMs();
      return image.bytes.subarray(start, start + PIECE_BYTES);
    });
  }

  /** Where the journal must be kept from, for this node and for a receiver. */
  get neededFrom(): SizedMark {
    return this.#image?.mark ?? this.core.replica.saved;
  }

  endIfIdleFor(idleMs = HOLD_MS): void {
    if (this.#image && this.core.clock.monotonicMs() - this.#image.readAtMs >= idleMs) this.#image = undefined;
  }

  #open(after: number): { position: number; bytes: number } {
    const { core } = this;
    this.endIfIdleFor(SHARED_FOR_MS);
    if (!this.#image) {
      core.checkpoint();
      core.checkServing();
      const { saved, store } = core.replica;
      this.#image = { mark: saved, bytes: encode(store.sharedState()), readAtMs: core.clock.monotonicMs() };
    }
    const { mark, bytes } = this.#image;
    if (mark.position <= after) throw new Error('this node is no further than the one that asks');
    return { position: mark.position, bytes: bytes.length };
  }
}

export const hasState = (directory: string): boolean => existsSync(join(directory, STORE_FILE));

/** Brings a closed state directory past the position `after`. A failure or a crash leaves it as it was. */
export async function fetchState(
  directory: string,
  after: number,
  donor: string,
  peers: Peers,
  clock: Clock,
): Promise<void> {
  const call = <Request, Reply>(method: Method<Request, Reply>, request: Request) =>
    new Operation(clock, CALL_TIMEOUT_MS).wait(callPeer(peers, donor, method, request));
  const { position, bytes } = await call(OPEN, after);
  const pieces: Buffer[] = [];
  for (let start = 0; start < bytes; start += PIECE_BYTES) pieces.push(await call(READ, { position, start }));
  const shared = decode<SharedState>(Buffer.concat(pieces));
  if (hasState(directory)) return install(directory, shared);

  const incoming = `${directory}.incoming`;
  for (const path of [incoming, directory]) rmSync(path, { recursive: true, force: true });
  install(incoming, shared);
  syncDirectory(incoming);
  renameSync(incoming, directory);
  syncDirectory(dirname(directory));
}

/** The documents have missed writes, and go. A segment that this node has the whole of is as good as ever. */
function install(directory: string, shared: SharedState): void {
  const store = new Store(directory);
  try {
    store.replaceSharedState(shared);
    const segments = new SegmentTable(store.maps);
    const archive = new Archive(store);
    for (const copy of archive.files.all()) {
      if (copy.through !== segments.get(copy.segment)?.through) archive.release(copy);
    }
    store.commit();
  } finally {
    store.close();
  }
}
