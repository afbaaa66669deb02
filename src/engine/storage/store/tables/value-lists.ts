import type { Key } from '../../../base/bson/key.js';
import { copyOf, int32At } from '../../../base/bson/layout.js';

/** The values of unsaved writes, in their order. A write that deletes has none. */
export interface ValueList<V> {
  push(value: V | undefined): void;
  at(place: number): V | undefined;
  /** All of them, in a form that is cheap to send to another thread. */
  readonly sendable: Buffer | readonly (Key | undefined)[];
}

export class KeyList implements ValueList<Key> {
  readonly sendable: (Key | undefined)[] = [];

  push(value: Key | undefined): void {
    this.sendable.push(value);
  }

  at(place: number): Key | undefined {
    return this.sendable[place];
  }
}

/** Stands in the place of a deleted document: a length of zero. */
const NO_DOCUMENT = Buffer.alloc(4);

/** Documents end to end. They are copied in and out, so that none keeps a client's message or this list alive. */
export class DocumentList implements ValueList<Buffer> {
  #bytes: Buffer;
  #end = 0;
  readonly #starts: number[] = [];

  constructor(expectedBytes: number) {
    this.#bytes = Buffer.allocUnsafeSlow(expectedBytes);
  }

  get sendable(): Buffer {
    return this.#bytes.subarray(0, this.#end);
  }

  push(document: Buffer = NO_DOCUMENT): void {
    const end = this.#end + document.length;
    if (end > this.#bytes.length) {
      const grown = Buffer.allocUnsafeSlow(Math.max(end, 4 * this.#end));
      grown.set(this.sendable);
      this.#bytes = grown;
    }
    this.#bytes.set(document, this.#end);
    this.#starts.push(this.#end);
    this.#end = end;
  }

  at(place: number): Buffer | undefined {
    const document = documentAt(this.#bytes, this.#starts[place] as number);
    return document && copyOf(document);
  }
}

function documentAt(bytes: Buffer, start: number): Buffer | undefined {
  const length = int32At(bytes, start);
  return length === 0 ? undefined : bytes.subarray(start, start + length);
}

/** Parts what a `DocumentList` has sent. */
export function documentsIn(bytes: Buffer): (Buffer | undefined)[] {
  const documents = [];
  for (let start = 0; start < bytes.length; ) {
    const document = documentAt(bytes, start);
    documents.push(document);
    start += (document ?? NO_DOCUMENT).length;
  }
  return documents;
}
