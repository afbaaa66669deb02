import type { ClusterTime } from '../../base/time/cluster-time.js';
import type { PlainBlock } from '../history/archive/block-writer.js';
import type { Copy } from '../history/archive/files.js';
import type { DeadRows } from '../store/store-writer.js';
import type { RowWrites } from '../store/tables/table-writer.js';

// What a node and its storage thread say to each other. A checkpoint is any number of blocks, rows and statements, which
// get no reply, and then a commit and a fold. Buffers stand only at the top level of a request.

export type Request =
  | ({ readonly kind: 'block'; readonly copy: Copy } & PlainBlock)
  | ({ readonly kind: 'rows' } & RowWrites)
  | { readonly kind: 'statements'; readonly encoded: Buffer }
  | { readonly kind: 'commit'; readonly garbage: Garbage; readonly deletedCount: number }
  | { readonly kind: 'fold'; readonly isFrozen: boolean }
  | { readonly kind: 'close' };

/** What a node no longer needs. Each checkpoint deletes a bounded part of it. */
export interface Garbage extends DeadRows {
  /** The blocks of history that end by this time have expired. */
  readonly blockFloor: ClusterTime;
}

export type Reply =
  | { readonly kind: 'committed'; readonly copies: readonly Copy[]; readonly hasMoreGarbage: boolean }
  | { readonly kind: 'folded'; readonly isWhole: boolean }
  | ({ readonly kind: 'failed' } & Failure)
  | { readonly kind: 'closed' };

/** An error loses its class and its code on the way between threads, and these say whether the disk is to blame. */
export interface Failure {
  readonly error: Error;
  readonly code: unknown;
  readonly isDamage: boolean;
}

export interface StorageOptions {
  /** The state directory, whose store is open. */
  readonly directory: string;
  readonly cacheBytes: number;
}

/** A `CheckpointWriter` on another thread. A simulation runs it on its own, at times of its choosing. */
export interface StorageThread {
  /** Takes a copy of the request's buffers. */
  send(request: Request): void;
  /** Blocks until the next reply, and returns that instead of passing it to `onReply`. */
  receive(): Reply;
  /** Blocks until the thread has closed its files. */
  close(): void;
}

export type OpenStorageThread = (options: StorageOptions, onReply: (reply: Reply) => void) => StorageThread;
