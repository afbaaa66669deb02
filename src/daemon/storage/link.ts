import type { MessagePort } from 'node:worker_threads';
import type { StorageOptions } from '../../engine/storage/checkpoint/storage-thread.js';

/** What the two ends of the storage thread share. */
export interface Link {
  readonly options: StorageOptions;
  readonly port: MessagePort;
  /** Shared memory, with the two numbers below. It lets the node wait for a reply without its event loop. */
  readonly signals: Int32Array;
}

/** The place of the count of replies so far, and that of the thread's phase. */
export const [REPLY_COUNT, PHASE] = [0, 1];

/** Whichever end comes first moves the phase on from `STARTING`. So a thread that is closed early opens no file. */
export const [STARTING, RUNNING, ENDED] = [0, 1, 2];
