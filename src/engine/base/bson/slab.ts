import { Doc } from './document.js';
import { BsonWriter } from './writer.js';

const SLAB_BYTES = 128 * 1024;
const SHARING_BYTES_MAX = SLAB_BYTES / 8;

/** Memory in which small values lie end to end, so that none has a buffer of its own or pins a request's. */
export class Slab {
  #writer: BsonWriter | undefined;

  /** @param bytesMax How far a writer may grow. */
  constructor(private readonly bytesMax?: number) {}

  /** A writer that goes on after what it holds already. It grows if `bytes` was too few. */
  writerFor(bytes: number): BsonWriter {
    if (bytes > SHARING_BYTES_MAX) return new BsonWriter(bytes, this.bytesMax);
    if (!this.#writer || this.#writer.length + bytes > SLAB_BYTES)
      this.#writer = new BsonWriter(SLAB_BYTES, this.bytesMax);
    return this.#writer;
  }

  keep(document: Doc): Doc {
    if (document.byteLength > SHARING_BYTES_MAX) return document;
    const writer = this.writerFor(document.byteLength);
    const start = writer.length;
    document.writeTo(writer);
    return Doc.read(writer.buffer, start);
  }
}
