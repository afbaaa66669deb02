import type { Doc } from '../../engine/base/bson/document.js';

const REMEMBERED_BYTES_MAX = 64;

/** Reads a small document that one request after another is likely to repeat, such as a session's id, only once. */
export class Repeated<T> {
  /** A document begins with its length, so no other begins with all of these bytes. */
  readonly #bytes = new Uint8Array(REMEMBERED_BYTES_MAX);
  #meaning: T | undefined;

  constructor(private readonly parse: (document: Doc) => T) {}

  read(document: Doc): T {
    const { undecodedBytes: bytes, start, byteLength } = document;
    if (!bytes || byteLength > REMEMBERED_BYTES_MAX) return this.parse(document);
    const last = this.#bytes;
    let at = 0;
    while (at < byteLength && last[at] === bytes[start + at]) at++;
    if (at < byteLength) {
      this.#meaning = this.parse(document);
      for (; at < byteLength; at++) last[at] = bytes[start + at] as number;
    }
    return this.#meaning as T;
  }
}
