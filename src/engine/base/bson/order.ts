import { Doc } from './document.js';
import { int32At } from './layout.js';
import { type Opaque, Type, typeOf, type Value } from './value.js';

// What comparing and key encoding agree on: the order of types, and the parts by which rare types are ordered.

/** Values of different ranks order by rank. These numbers begin stored keys, so they never change. */
export const Rank = {
  minKey: 0x10,
  undefined: 0x12,
  null: 0x14,
  /** Keys of numbers begin with any character from here up to the rank of strings. */
  number: 0x20,
  string: 0x40,
  object: 0x42,
  array: 0x44,
  binData: 0x46,
  objectId: 0x48,
  bool: 0x4a,
  date: 0x4c,
  timestamp: 0x4e,
  regex: 0x50,
  dbPointer: 0x52,
  javascript: 0x54,
  javascriptWithScope: 0x56,
  maxKey: 0x7e,
} as const;

const RANKS = new Uint8Array(256).fill(Rank.number);
for (const [name, type] of Object.entries(Type)) if (name in Rank) RANKS[type] = Rank[name as keyof typeof Rank];
RANKS[Type.symbol] = Rank.string;

/** A missing value ranks with BSON's `undefined`, below null. */
export const rankOf = (value: Value | undefined): number =>
  value === undefined ? Rank.undefined : (RANKS[typeOf(value)] as number);

const stringAt = (bytes: Buffer, at: number): string => bytes.toString('utf8', at + 4, at + 3 + int32At(bytes, at));

/** The text of a string, a symbol or JavaScript code. */
export const textOf = (value: string | Opaque): string =>
  typeof value === 'string' ? value : stringAt(value.bytes, value.type === Type.javascriptWithScope ? 4 : 0);

export const scopeOf = (code: Opaque): Doc => Doc.read(code.bytes, 8 + int32At(code.bytes, 4));
