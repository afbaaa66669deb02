import { addExtension, Packr } from 'msgpackr';
import { Doc } from './bson/document.js';
import { copyOf } from './bson/layout.js';
import { validateDocument } from './bson/validate.js';
import { COMMAND_DEPTH_MAX } from './limits.js';

// Journal records, saved state and peer messages are MessagePack, with documents inside as their BSON bytes.

let validates = false;

addExtension({
  Class: Doc,
  type: 1,
  pack: (document: Doc) => document.toBytes(),
  unpack(bytes) {
    if (validates) validateDocument(bytes as Buffer, 0, bytes.length, COMMAND_DEPTH_MAX);
    return Doc.read(bytes as Buffer);
  },
});

const packr = new Packr({ useRecords: false, mapsAsObjects: true });

export const encode = (value: unknown): Buffer => packr.pack(value);

/** Only for what `encode` made. Documents and buffers in the result share memory with `bytes`. */
export const decode = <T>(bytes: Buffer): T => packr.unpack(bytes);

/** The first of several values that lie end to end, and the bytes after it. */
export function decodeFirst<T>(bytes: Buffer): [value: T, rest: Buffer] {
  let first: [T, Buffer] | undefined;
  packr.unpackMultiple(bytes, (value, _, end) => {
    first = [value, bytes.subarray(end)];
    return false;
  });
  return first as [T, Buffer];
}

/** For bytes that no checksum vouches for, and whose documents may come to be stored. */
export function decodeValidated<T>(bytes: Buffer): T {
  validates = true;
  try {
    return decode(bytes);
  } finally {
    validates = false;
  }
}

/** A deep copy that keeps no larger buffer alive. */
export const detach = <T>(value: T): T => decode(copyOf(encode(value)));
