import { BSONType, type Document, deserialize, onDemand, serialize } from 'bson';

const OP_MSG = 2013;
const OPCODE_OFFSET = 12;
/** Past the header, the flags and the body section's kind. */
export const BODY_OFFSET = 21;
const SEQUENCE_KIND = 1;
/** Past an array's size, and the type and index of its first element. */
const FIRST_ELEMENT_OFFSET = 7;

/** An OP_MSG that holds only a body. */
export function encodeCommand(body: Document): Buffer {
  const message = Buffer.concat([Buffer.alloc(BODY_OFFSET), serialize(body, { ignoreUndefined: true })]);
  message.writeInt32LE(message.length, 0);
  message.writeInt32LE(OP_MSG, OPCODE_OFFSET);
  return message;
}

/** An OP_MSG that ends in a document sequence, which is filled anew for each request. */
export class SequenceCommand {
  readonly bytes: Buffer;
  readonly documentsOffset: number;
  readonly #sizeOffset: number;

  constructor(body: Document, sequence: string, capacityBytes: number) {
    const command = encodeCommand(body);
    const head = Buffer.concat([command, Buffer.of(SEQUENCE_KIND, 0, 0, 0, 0), Buffer.from(`${sequence}\0`)]);
    this.bytes = Buffer.concat([head], head.length + capacityBytes);
    this.documentsOffset = head.length;
    this.#sizeOffset = command.length + 1;
  }

  /** The message, given where its last document ends. */
  upTo(end: number): Buffer {
    this.bytes.writeInt32LE(end, 0);
    this.bytes.writeInt32LE(end - this.#sizeOffset, this.#sizeOffset);
    return this.bytes.subarray(0, end);
  }
}

/** Returns a function that overwrites a small, non-negative integer field of an encoded message. */
export function slot(message: Buffer, type: 'int' | 'long', name: string): (value: number) => void {
  const header = Buffer.concat([Buffer.of(BSONType[type]), Buffer.from(`${name}\0`)]);
  const start = message.indexOf(header, BODY_OFFSET);
  if (start < 0) throw new Error(`the message has no ${type} field ${name}`);
  return (value) => void message.writeInt32LE(value, start + header.length);
}

/** The top level of a document inside a reply, indexed but not decoded. */
export class Fields {
  readonly #bytes: Buffer;
  readonly #start: number;
  readonly #elements;

  constructor(bytes: Buffer, start: number) {
    this.#bytes = bytes;
    this.#start = start;
    this.#elements = [...onDemand.parseToElements(bytes, start)];
  }

  has(name: string): boolean {
    return this.#find(name) !== undefined;
  }

  /** Undefined for a field that is missing or no number. */
  number(name: string): number | undefined {
    const [type, , , offset] = this.#find(name) ?? [];
    if (type === BSONType.int) return this.#bytes.readInt32LE(offset);
    if (type === BSONType.long) return Number(this.#bytes.readBigInt64LE(offset));
    return type === BSONType.double ? this.#bytes.readDoubleLE(offset) : undefined;
  }

  /** An embedded document. */
  child(name: string): Fields {
    return new Fields(this.#bytes, this.#offsetOf(name));
  }

  /** The number and total size of the documents in an array, found by hopping from one to the next. */
  measureDocuments(name: string): { count: number; bytes: number } {
    const reply = this.#bytes;
    let count = 0;
    let bytes = 0;
    for (let at = this.#offsetOf(name) + 4; reply[at] === BSONType.object; count++) {
      // Past the type and the index, which ends in a zero.
      while (reply[at++]);
      const size = reply.readInt32LE(at);
      at += size;
      bytes += size;
    }
    return { count, bytes };
  }

  firstDocument(name: string): Document {
    return new Fields(this.#bytes, this.#offsetOf(name) + FIRST_ELEMENT_OFFSET).decode();
  }

  long(name: string): bigint {
    const [type, , , offset] = this.#find(name) ?? [];
    if (type !== BSONType.long) throw this.unexpected();
    return this.#bytes.readBigInt64LE(offset);
  }

  decode(): Document {
    return deserialize(this.#bytes.subarray(this.#start, this.#start + this.#bytes.readInt32LE(this.#start)));
  }

  unexpected(): Error {
    const reply = this.decode();
    const { errmsg } = reply.writeErrors?.[0] ?? reply.writeConcernError ?? reply;
    return new Error(errmsg ?? `unexpected reply ${JSON.stringify(reply).slice(0, 300)}`);
  }

  #offsetOf(name: string): number {
    const [, , , offset] = this.#find(name) ?? [];
    if (offset === undefined) throw this.unexpected();
    return offset;
  }

  #find(name: string) {
    return this.#elements.find(
      ([, start, length]) => length === name.length && this.#bytes.toString('latin1', start, start + length) === name,
    );
  }
}
