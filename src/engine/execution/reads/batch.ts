import type { Doc } from '../../base/bson/document.js';
import { DOCUMENT_BYTES_MAX } from '../../base/limits.js';
import { MEMORY, SOCKET_BYTES } from '../../base/memory.js';
import type { Reservation } from '../../base/structures/memory-pool.js';
import type { Operation } from '../../base/time/operation.js';
import { compacted } from '../../query/expression/bounds.js';

/** An array element's type, index and terminator. */
const ELEMENT_BYTES_MAX = 10;

/** If a batch takes at least this much from one read, copying it out would free too little to be worth it. */
const DENSE_BYTES_MIN = 128 * 1024;

/** Whether an operation must call `turnToRead` before it reads what may become a large reply. */
export const mustWaitToRead = (operation: Operation): boolean => operation.mustPause || MEMORY.replies.isAtCeiling;

/** Yields the thread, and waits for as long as the replies that clients have not taken leave no room for another. */
export async function turnToRead(operation: Operation): Promise<void> {
  for (await operation.yield(); MEMORY.replies.isAtCeiling; await operation.yield()) {
    await operation.wait(MEMORY.replies.relieved());
  }
}

/** Gathers documents for one reply, within its count and the wire's size limit. */
export class BatchBuilder {
  readonly documents: Doc[] = [];
  isFull: boolean;
  #bytes = 0;
  #compactedCount = 0;
  #compactedBytes = 0;

  /** @param reservation Counts a large batch, which then ends early if the node is short of memory. */
  constructor(
    private readonly countMax: number,
    private readonly reservation?: Reservation,
  ) {
    this.isFull = countMax === 0;
  }

  get count(): number {
    return this.documents.length;
  }

  get bytes(): number {
    return this.#bytes;
  }

  /** To be called before a further read. A few documents may keep a whole page alive, so it copies them out of it. */
  compact(): void {
    const { documents } = this;
    const isSparse = this.#bytes - this.#compactedBytes < DENSE_BYTES_MIN;
    for (let at = this.#compactedCount; isSparse && at < documents.length; at++) {
      documents[at] = compacted(documents[at] as Doc);
    }
    [this.#compactedCount, this.#compactedBytes] = [documents.length, this.#bytes];
  }

  /** Returns false, and takes nothing, if there is no room. A first document always has room. */
  add(document: Doc): boolean {
    this.#bytes += document.byteLength + ELEMENT_BYTES_MAX;
    if (this.#bytes > SOCKET_BYTES) {
      this.reservation?.set(this.#bytes);
      this.isFull ||= this.count > 0 && (this.#bytes > DOCUMENT_BYTES_MAX || this.reservation?.pool.isFull === true);
    }
    if (this.isFull) return false;
    const isShortOfMemory = this.#bytes > SOCKET_BYTES && this.reservation?.pool.isFull === true;
    this.isFull = this.documents.push(document) >= this.countMax || isShortOfMemory;
    return true;
  }
}
