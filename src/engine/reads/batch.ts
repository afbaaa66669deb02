import type { Doc } from '../bson/document.js';
import { DOCUMENT_BYTES_MAX } from '../limits.js';

/** An array element's type, index and terminator. */
const ELEMENT_BYTES_MAX = 10;

/** Gathers documents for one reply, within its count and the wire's size limit. */
export class BatchBuilder {
  readonly documents: Doc[] = [];
  isFull: boolean;
  #bytes = 0;

  constructor(private readonly countMax: number) {
    this.isFull = countMax === 0;
  }

  get count(): number {
    return this.documents.length;
  }

  /** Returns false, and takes nothing, if there is no room. A first document always has room. */
  add(document: Doc): boolean {
    this.#bytes += document.byteLength + ELEMENT_BYTES_MAX;
    this.isFull ||= this.count > 0 && this.#bytes > DOCUMENT_BYTES_MAX;
    if (this.isFull) return false;
    this.isFull = this.documents.push(document) >= this.countMax;
    return true;
  }
}
