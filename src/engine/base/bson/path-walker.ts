import { Doc, readValue } from './document.js';
import { terminatorAt, valueLength } from './layout.js';
import { Double, isArray, Type, type Value } from './value.js';

/**
 * Follows one dotted path through documents, for filters, expressions, sorts and indexes alike. Its names are encoded
 * once, and it steps through a stored document's bytes without decoding anything but the value at which it stops.
 * What an array on the way means differs for each of those users, so it stops at one and leaves that to them.
 */
export class PathWalker {
  /** How many of the names the last walk followed. Fewer than all means that it stopped at an array. */
  depth = 0;
  /** Encoded at the first walk through bytes, since many filters are compiled to test one document or none. */
  #encoded: readonly Uint8Array[] | undefined;

  constructor(readonly names: readonly string[]) {}

  /** The value at the end of the path, or the first array on it. Undefined if the path leads nowhere. */
  walk(start: Value | undefined, from = 0): Value | undefined {
    const { names } = this;
    let value = start;
    let depth = from;
    while (depth < names.length && value instanceof Doc) {
      const bytes = value.undecodedBytes;
      if (bytes) return this.#walkBytes(bytes, value.start, depth);
      value = value.get(names[depth++] as string);
    }
    this.depth = depth;
    return depth === names.length || isArray(value) ? value : undefined;
  }

  #walkBytes(bytes: Buffer, start: number, from: number): Value | undefined {
    this.#encoded ??= this.names.map(encodeName);
    const names = this.#encoded;
    const words = wordsOf(bytes);
    let depth = from;
    let name = names[depth++] as Uint8Array;
    let element = findElement(bytes, words, start + 4, name);
    while (element >= 0 && depth < names.length && bytes[element] === Type.object) {
      const firstInner = element + 1 + name.length + 4;
      name = names[depth++] as Uint8Array;
      element = findElement(bytes, words, firstInner, name);
    }
    this.depth = depth;
    if (element < 0) return undefined;
    const type = bytes[element] as Type;
    if (depth < names.length && type !== Type.array) return undefined;
    const valueAt = element + 1 + name.length;
    return type === Type.double ? new Double(words.getFloat64(valueAt, true)) : readValue(bytes, type, valueAt);
  }
}

/** With its terminator. A name that has a zero byte of its own can be in no document, and gets one that is not UTF-8. */
const encodeName = (name: string): Uint8Array =>
  new Uint8Array(name.includes('\0') ? [0xff, 0] : Buffer.from(`${name}\0`));

/** Both names end in a zero, so it reads no further than the element's. */
function isNamed(words: DataView, element: number, name: Uint8Array): boolean {
  for (let at = 0; at < name.length; at++) if (words.getUint8(element + 1 + at) !== name[at]) return false;
  return true;
}

/** The buffer that was walked last, which a scan keeps for a whole page, and a view that reads it a word at a time. */
let viewed: { readonly bytes: Buffer; readonly words: DataView } | undefined;

function wordsOf(bytes: Buffer): DataView {
  if (viewed?.bytes !== bytes) viewed = { bytes, words: new DataView(bytes.buffer, bytes.byteOffset, bytes.length) };
  return viewed.words;
}

/** As `valueLength`. A collection's documents are alike, so these branches are predicted, where a table must be read. */
function lengthOf(bytes: Buffer, words: DataView, type: number, at: number): number {
  if (type === Type.string) return 4 + words.getInt32(at, true);
  if (type === Type.int) return 4;
  if (type === Type.double || type === Type.date || type === Type.long) return 8;
  if (type === Type.object || type === Type.array) return words.getInt32(at, true);
  return type === Type.bool ? 1 : valueLength(bytes, type, at);
}

/** Where the first element of that name begins, at or after `first`, or -1. This loop is most of what a scan does. */
function findElement(bytes: Buffer, words: DataView, first: number, name: Uint8Array): number {
  const initial = name[0];
  const lastWord = bytes.length - 4;
  for (let at = first, type = words.getUint8(at); type !== 0; type = words.getUint8(at)) {
    if (words.getUint8(at + 1) === initial && isNamed(words, at, name)) return at;
    let zeros = 0;
    for (at++; at <= lastWord; at += 4) {
      const word = words.getInt32(at, true);
      // The lowest bit that this sets is the high bit of the word's first zero byte.
      zeros = ((word - 0x01010101) | 0) & ~word & 0x80808080;
      if (zeros !== 0) break;
    }
    if (zeros === 0) at = terminatorAt(bytes, at) + 1;
    else at += zeros & 0x80 ? 1 : zeros & 0x8000 ? 2 : zeros & 0x800000 ? 3 : 4;
    at += lengthOf(bytes, words, type, at);
  }
  return -1;
}
