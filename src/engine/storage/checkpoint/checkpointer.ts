import { encode } from '../../base/codec.js';
import { Damage } from '../../base/faults.js';
import { UNSAVED_BYTES_MAX } from '../../base/limits.js';
import { scaledToMemory } from '../../base/memory.js';
import { Deferred, DONE } from '../../base/structures/deferred.js';
import type { Sliced } from '../../base/structures/sliced.js';
import type { Copy } from '../history/archive/files.js';
import type { History } from '../history/history.js';
import type { SizedMark } from '../journal/record.js';
import type { ClusterState } from '../state/cluster-state.js';
import type { Store } from '../store/store.js';
import type { Garbage, OpenStorageThread, Reply, StorageThread } from './storage-thread.js';

const THREAD_CACHE_BYTES = 32 * 1024 * 1024;
/** More than this is not kept in memory for the storage thread. Only a large commit leaves so much unsaved. */
const HANDED_BYTES_MAX = 3 * UNSAVED_BYTES_MAX;
const STATEMENTS_PER_REQUEST = 512;
/** Less than this is not worth a checkpoint's fsyncs before its time is up. */
const PRESSING_BYTES_MIN = 4 * 1024 * 1024;
/** Stepping over this many rows has cost about as much as the checkpoint that deletes them. */
const PRESSING_STEPS_MIN = 4096;

/**
 * Makes what has been applied durable, so that the journal before it is no longer needed. A checkpoint has four steps:
 *
 * 1. Between two records, the apply loop hands the unsaved events, rows and state to the storage thread. Then it goes
 *    on applying, and reads find what was handed over in memory.
 * 2. The thread appends the events to history and syncs them, and then commits the rest in one transaction.
 * 3. The store begins to read from that commit, and lets go of what it kept in memory.
 * 4. The thread folds SQLite's WAL into the file, which it could not while the store still read the old pages.
 */
export class Checkpointer {
  /** How far the journal would not be needed again after a crash. */
  saved: SizedMark;
  /** Whether the store's file has all of the last checkpoint, without the WAL. */
  isFileWhole = false;
  /** Whether work in the apply loop cannot go on until the thread is idle. */
  isAwaited = false;
  #thread: StorageThread | undefined;
  /** Where the last checkpoint began, and if it has not ended, what waits for that. */
  #begunAt: SizedMark;
  #running: Deferred | undefined;
  #hasWork = false;
  #hasMoreGarbage = false;
  #garbage: Garbage = { snapshotFloor: 0, spaces: [], blockFloor: 0 };

  constructor(
    private readonly store: Store,
    private readonly state: ClusterState,
    private readonly history: History,
  ) {
    this.saved = state.head.applied;
    this.#begunAt = this.saved;
  }

  /** Until this is called, checkpoints are written in place. */
  startThread(open: OpenStorageThread, onError: (error: unknown) => void): void {
    const options = { directory: this.store.directory, cacheBytes: scaledToMemory(THREAD_CACHE_BYTES) };
    this.#thread = open(options, (reply) => {
      try {
        this.#hear(reply);
      } catch (error) {
        onError(error);
      }
    });
  }

  /** Resolves when the checkpoint that is running, if there is one, has ended or the node has closed. */
  get idle(): Promise<void> {
    return this.#running?.promise ?? DONE;
  }

  /** Whether a checkpoint would save more than ticks. */
  get hasWork(): boolean {
    return this.#hasWork || this.store.unsavedBytes > 0 || this.isPressed;
  }

  /** Whether a checkpoint is worth taking before its time is up. */
  get isPressed(): boolean {
    const { documents, entries } = this.store;
    const isWasting = documents.unsaved.steppedOverCount + entries.unsaved.steppedOverCount >= PRESSING_STEPS_MIN;
    return isWasting || this.#hasMoreGarbage || this.#untakenBytes >= PRESSING_BYTES_MIN;
  }

  /** Whether one must begin before the next record. */
  get isDue(): boolean {
    return this.#untakenBytes >= UNSAVED_BYTES_MAX;
  }

  /** Whether the unsaved rows cannot wait even for the end of this record. */
  get isOverfull(): boolean {
    return this.store.unsavedBytes > HANDED_BYTES_MAX;
  }

  noteWork(): void {
    this.#hasWork = true;
  }

  /** Has later checkpoints delete it. */
  noteGarbage(garbage: Garbage): void {
    this.#garbage = garbage;
    this.#hasMoreGarbage ||= garbage.spaces.length > 0;
  }

  /** Waits until the thread is idle. The apply loop does so without holding up reads, and any other caller blocks. */
  *wait(): Sliced {
    if (!this.#running) return;
    this.isAwaited = true;
    yield;
    while (this.#running) this.#hear((this.#thread as StorageThread).receive());
  }

  /** Makes room in the middle of a record, where the thread must not commit, by writing the unsaved rows in place. */
  *spill(): Sliced {
    yield* this.wait();
    yield* this.store.writeInPlace();
  }

  /** The first step. Nothing may change the replica until it has returned. */
  *begin(): Sliced {
    yield* this.wait();
    const { store, state, history } = this;
    this.#begunAt = state.head.applied;
    this.#hasWork = false;
    state.save();
    const thread = this.#thread;
    if (!thread) {
      yield* this.#writeHistoryInPlace();
      store.commit();
      return this.#noteSaved();
    }
    if (store.isWrittenInPlace || history.unsavedBytes > HANDED_BYTES_MAX) {
      yield* this.#writeHistoryInPlace();
      yield* store.commitInPlace();
    } else yield* this.#handOver(thread);

    this.#hasMoreGarbage = false;
    this.#running = new Deferred();
    thread.send({ kind: 'commit', garbage: this.#garbage, deletedCount: store.documents.takeDeletedCount() });
  }

  close(): void {
    this.#thread?.close();
    this.#end();
  }

  /** Of the journal since the last checkpoint began, or of the rows that it made if those are more. */
  get #untakenBytes(): number {
    return Math.max(this.state.head.applied.bytes - this.#begunAt.bytes, this.store.unsavedBytes);
  }

  *#writeHistoryInPlace(): Sliced {
    const { history } = this;
    for (const { copy, events, through } of history.beginSaving()) yield* history.archive.write(copy, events, through);
  }

  *#handOver(thread: StorageThread): Sliced {
    const { store, history } = this;
    // A statement in place that found nothing to change has still taken SQLite's write lock.
    store.refresh();
    // The rows are taken before the first pause, in which a spill could otherwise take that lock again.
    const rows = store.beginSaving();
    for (const { copy, events, through } of history.beginSaving()) {
      for (const block of history.archive.blocksToWrite(events, through)) {
        thread.send({ kind: 'block', copy, ...block });
        yield;
      }
    }
    for (const writes of rows) {
      thread.send({ kind: 'rows', ...writes });
      yield;
    }
    const statements = store.takeStatements();
    for (let at = 0; at < statements.length; at += STATEMENTS_PER_REQUEST) {
      thread.send({ kind: 'statements', encoded: encode(statements.slice(at, at + STATEMENTS_PER_REQUEST)) });
      yield;
    }
  }

  #hear(reply: Reply): void {
    const { store, history } = this;
    if (reply.kind === 'failed') {
      throw reply.isDamage ? new Damage(reply.error.message) : Object.assign(reply.error, { code: reply.code });
    }
    store.refresh();
    if (reply.kind === 'committed') {
      store.endSaving();
      for (const copy of reply.copies) Object.assign(history.archive.files.get(copy.segment) as Copy, copy);
      this.#hasMoreGarbage ||= reply.hasMoreGarbage;
      this.#noteSaved();
      store.isFolding = true;
      this.#thread?.send({ kind: 'fold', isFrozen: store.isFrozen });
    } else if (reply.kind === 'folded') {
      store.isFolding = false;
      this.isFileWhole = reply.isWhole;
      this.#end();
    }
  }

  #noteSaved(): void {
    this.saved = this.#begunAt;
    this.history.endSaving();
    if (!this.store.isFrozen) this.history.archive.files.deleteDiscarded();
  }

  #end(): void {
    this.#running?.resolve();
    this.#running = undefined;
    this.isAwaited = false;
  }
}
