import { MessageChannel, receiveMessageOnPort, Worker } from 'node:worker_threads';
import { copyOf } from '../../engine/base/bson/layout.js';
import { failureOf } from '../../engine/storage/checkpoint/checkpoint-writer.js';
import type {
  OpenStorageThread,
  Reply,
  Request,
  StorageOptions,
  StorageThread,
} from '../../engine/storage/checkpoint/storage-thread.js';
import { ENDED, type Link, PHASE, REPLY_COUNT, RUNNING, STARTING } from './link.js';

/** A thread that fails to load says so only through the event loop, so a blocked wait has to give up on it by itself. */
const START_MS_MAX = 30_000;
/** Its objects are few and die young. */
const YOUNG_GENERATION_MIB = 12;

const failed = (message: string): Reply => ({ kind: 'failed', ...failureOf(new Error(message)) });

class WorkerThread implements StorageThread {
  readonly #channel = new MessageChannel();
  readonly #signals = new Int32Array(new SharedArrayBuffer(2 * Int32Array.BYTES_PER_ELEMENT));
  #hasEnded = false;

  constructor(options: StorageOptions, onReply: (reply: Reply) => void) {
    const { port1: port, port2 } = this.#channel;
    const worker = new Worker(new URL('./worker.js', import.meta.url), {
      workerData: { options, port: port2, signals: this.#signals } satisfies Link,
      transferList: [port2],
      resourceLimits: { maxYoungGenerationSizeMb: YOUNG_GENERATION_MIB },
    });
    port.on('message', onReply);
    worker.on('error', (error) => {
      if (this.#hasEnded) return;
      this.#hasEnded = true;
      onReply({ kind: 'failed', ...failureOf(error) });
    });
  }

  send(request: Request): void {
    const message: Record<string, unknown> = { ...request };
    const transferred: ArrayBuffer[] = [];
    for (const [name, value] of Object.entries(request)) {
      if (!Buffer.isBuffer(value)) continue;
      // Left to itself, Node.js would copy all of the memory that the buffer is a part of, and then copy it again.
      const copy = copyOf(value);
      message[name] = copy;
      transferred.push(copy.buffer as ArrayBuffer);
    }
    this.#channel.port1.postMessage(message, transferred);
  }

  receive(): Reply {
    for (;;) {
      const count = Atomics.load(this.#signals, REPLY_COUNT);
      const received = receiveMessageOnPort(this.#channel.port1);
      if (received) return received.message;
      if (Atomics.load(this.#signals, PHASE) === ENDED) return failed('the storage thread has ended');
      const isLate = Atomics.wait(this.#signals, REPLY_COUNT, count, START_MS_MAX) === 'timed-out';
      if (isLate && Atomics.load(this.#signals, PHASE) === STARTING) return failed('the storage thread did not start');
    }
  }

  close(): void {
    if (!this.#hasEnded && Atomics.compareExchange(this.#signals, PHASE, STARTING, ENDED) === RUNNING) {
      this.send({ kind: 'close' });
      while (this.receive().kind !== 'closed' && Atomics.load(this.#signals, PHASE) === RUNNING);
    }
    this.#hasEnded = true;
    this.#channel.port1.close();
  }
}

export const openStorageThread: OpenStorageThread = (options, onReply) => new WorkerThread(options, onReply);
