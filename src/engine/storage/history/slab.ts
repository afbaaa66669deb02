import { Doc } from '../../base/bson/document.js';
import { BsonWriter } from '../../base/bson/writer.js';

const SLAB_BYTES = 128 * 1024;
const SHARING_BYTES_MAX = SLAB_BYTES / 8;
/** Apply cannot refuse an event. Each of its parts is within a limit, but together they may pass that of a document. */
const UNLIMITED = Number.POSITIVE_INFINITY;

/** Memory in which the tail's small values lie end to end, so that none has a buffer of its own or pins a request's. */
export class Slab {
  #writer: BsonWriter | undefined;

  /** A writer that goes on after what it holds already. It grows if `bytes` was too few. */
  writerFor(bytes: number): BsonWriter {
    if (bytes > SHARING_BYTES_MAX) return new BsonWriter(bytes, UNLIMITED);
    if (!this.#writer || this.#writer.length + bytes > SLAB_BYTES) this.#writer = new BsonWriter(SLAB_BYTES, UNLIMITED);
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
