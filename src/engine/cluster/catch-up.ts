import { existsSync, renameSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { decode, encode } from '../base/codec.js';
import { CommandError } from '../base/errors.js';
import { syncDirectory } from '../base/files.js';
import type { NodeId, Peers } from '../base/peers.js';
import type { Sliced } from '../base/structures/sliced.js';
import { type Clock, raceTimer } from '../base/time/clock.js';
import type { Replica } from '../storage/apply/replica.js';
import { Archive } from '../storage/history/archive/archive.js';
import type { SizedMark } from '../storage/journal/record.js';
import { ClusterState } from '../storage/state/cluster-state.js';
import { SegmentTable } from '../storage/state/segments.js';
import { countDependingOn } from '../storage/state/siting.js';
import { STORE_FILE, SUMS_FILE } from '../storage/store/sqlite/database.js';
import { type SharedState, Store } from '../storage/store/store.js';
import type { UpkeepCore } from './core.js';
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

/** The shared state at one place of the journal, encoded. */
interface Image {
  readonly mark: SizedMark;
  readonly bytes: Buffer;
  readAtMs: number;
}

export class StateDonor {
  #image: Image | undefined;

  constructor(private readonly core: UpkeepCore) {
    core.links.service.on(OPEN, (after) => this.#open(after));
    core.links.service.on(READ, ({ position, start }) => {
      const image = this.#image;
      if (image?.mark.position !== position) throw new CommandError('OperationFailed', 'that state is no longer kept');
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

  async #open(after: number): Promise<{ position: number; bytes: number }> {
    const { core } = this;
    core.checkServing();
    const { mark, bytes } = await core.changeInSlices((replica) => this.#takeImage(replica));
    if (mark.position <= after)
      throw new CommandError('OperationFailed', 'this node is no further than the one that asks');
    return { position: mark.position, bytes: bytes.length };
  }

  *#takeImage(replica: Replica): Sliced<Image> {
    this.endIfIdleFor(SHARED_FOR_MS);
    if (this.#image) return this.#image;
    yield* replica.checkpoint();
    const bytes = encode(replica.store.sharedState());
    this.#image = { mark: replica.saved, bytes, readAtMs: this.core.clock.monotonicMs() };
    return this.#image;
  }
}

/** A store that has gone missing counts, since that is damage and not a new node. */
export const hasState = (directory: string): boolean =>
  [STORE_FILE, SUMS_FILE].some((name) => existsSync(join(directory, name)));

/**
 * Brings a closed state directory past the position `after`. A failure or a crash leaves it as it was.
 * @param damaged This node, if nothing in the directory is to be kept.
 */
export async function fetchState(
  directory: string,
  after: number,
  donor: string,
  peers: Peers,
  clock: Clock,
  damaged?: NodeId,
): Promise<void> {
  const call = <Request, Reply>(method: Method<Request, Reply>, request: Request) =>
    raceTimer(clock, CALL_TIMEOUT_MS, callPeer(peers, donor, method, request), () =>
      Promise.reject(new Error(`${donor} did not answer within ${CALL_TIMEOUT_MS} ms`)),
    );
  const { position, bytes } = await call(OPEN, after);
  const pieces: Buffer[] = [];
  for (let start = 0; start < bytes; start += PIECE_BYTES) pieces.push(await call(READ, { position, start }));
  const shared = decode<SharedState>(Buffer.concat(pieces));
  if (hasState(directory) && !damaged) return install(directory, shared);

  const [incoming, outgoing] = [`${directory}.incoming`, `${directory}.outgoing`];
  const remove = (path: string) => rmSync(path, { recursive: true, force: true });
  for (const path of [incoming, outgoing]) remove(path);
  install(incoming, shared);
  if (damaged) checkDispensable(incoming, damaged);
  syncDirectory(incoming);
  // Deleting in place could be cut short, and leave a damaged store without the sums that give it away.
  if (existsSync(directory)) renameSync(directory, outgoing);
  renameSync(incoming, directory);
  syncDirectory(dirname(directory));
  remove(outgoing);
}

function checkDispensable(directory: string, node: NodeId): void {
  const store = new Store(directory);
  try {
    if (countDependingOn(new ClusterState(store, undefined), node, () => true) === 0) return;
    throw new Error('this node holds the only copy of some data, so its files are not replaced');
  } finally {
    store.close();
  }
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
