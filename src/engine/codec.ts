import { addExtension, Packr } from 'msgpackr';
import { Doc } from './bson/document.js';
import { copyOf } from './bson/layout.js';

// Journal records, saved state and peer messages are MessagePack, with documents inside as their BSON bytes.

addExtension({
  Class: Doc,
  type: 1,
  pack: (document: Doc) => document.toBytes(),
  unpack: (bytes) => Doc.read(bytes as Buffer),
});

const packr = new Packr({ useRecords: false, mapsAsObjects: true });

export const encode = (value: unknown): Buffer => packr.pack(value);

/** Only for what `encode` made. Documents and buffers in the result share memory with `bytes`. */
export const decode = <T>(bytes: Buffer): T => packr.unpack(bytes);

/** A deep copy that keeps no larger buffer alive. */
export const detach = <T>(value: T): T => decode(copyOf(encode(value)));
