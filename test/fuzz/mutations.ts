import {
  Binary,
  BSONRegExp,
  BSONSymbol,
  Code,
  Decimal128,
  Double,
  Long,
  MaxKey,
  MinKey,
  ObjectId,
  Timestamp,
  UUID,
} from 'bson';

/** Choices that are the same for the same seed. */
export class Dice {
  #state;

  constructor(seed) {
    this.#state = Math.imul(seed, 0x9e3779b1) | 1;
  }

  below(bound) {
    this.#state ^= this.#state << 13;
    this.#state ^= this.#state >>> 17;
    this.#state ^= this.#state << 5;
    return (this.#state >>> 0) % bound;
  }

  oneIn(count) {
    return this.below(count) === 0;
  }

  pick(choices) {
    return choices[this.below(choices.length)];
  }

  bytes(length) {
    return Buffer.from(Array.from({ length }, () => this.below(256)));
  }
}

/** BSON's types, MessagePack's long forms, and the ends of a byte. */
const TELLING_BYTES = [...Array(20).keys(), 0x7f, 0x80, 0xc1, 0xc6, 0xc9, 0xd4, 0xdb, 0xdc, 0xdd, 0xde, 0xdf, 0xff];
const TELLING_WORDS = [0, 1, 4, 5, -1, -4, -5, 0xffff, 0x1ffffff, 48_000_000, 48_000_001, 0x7fffffff, -0x80000000];

function overwriteWord(bytes, at, change, isBigEndian) {
  if (at + 4 > bytes.length) return bytes;
  if (isBigEndian) bytes.writeInt32BE(change(bytes.readInt32BE(at)) | 0, at);
  else bytes.writeInt32LE(change(bytes.readInt32LE(at)) | 0, at);
  return bytes;
}

const splice = (bytes, at, removed, added) =>
  Buffer.concat([bytes.subarray(0, at), added, bytes.subarray(at + removed)]);

const BYTE_MUTATIONS = [
  (dice, bytes, at) => splice(bytes, at, 1, Buffer.of(bytes[at] ^ (1 << dice.below(8)))),
  (dice, bytes, at) => splice(bytes, at, 1, dice.bytes(1)),
  (dice, bytes, at) => splice(bytes, at, 1, Buffer.of(dice.pick(TELLING_BYTES))),
  (dice, bytes, at) => overwriteWord(bytes, at, () => dice.pick(TELLING_WORDS), dice.oneIn(4)),
  (dice, bytes, at) => overwriteWord(bytes, at, (word) => word + dice.below(17) - 8, false),
  (dice, bytes, at) => splice(bytes, at, 1 + dice.below(16), Buffer.alloc(0)),
  (dice, bytes, at) => splice(bytes, at, 0, dice.bytes(1 + dice.below(16))),
  (dice, bytes, at) => splice(bytes, at, dice.below(8), bytes.subarray(dice.below(bytes.length + 1)).subarray(0, 32)),
  // A few bytes many times over, which is how nesting gets deep.
  (dice, bytes, at) =>
    splice(bytes, at, 0, Buffer.concat(Array(dice.below(300)).fill(bytes.subarray(at, at + 1 + dice.below(8))))),
  (_, bytes, at) => bytes.subarray(0, at),
];

/** A damaged copy: most often in one place, so that the rest still parses. */
export function mutateBytes(dice, original) {
  let bytes = Buffer.from(original);
  do bytes = dice.pick(BYTE_MUTATIONS)(dice, bytes, dice.below(bytes.length + 1));
  while (dice.oneIn(3));
  return bytes;
}

/** One of every type, at its edges. */
export const ODD_VALUES = [
  ...[null, true, false, 0, 1, -1, 2 ** 31 - 1, -(2 ** 31), 0.5, -0, Number.NaN, Number.POSITIVE_INFINITY, 1e308],
  ...[
    '',
    '.',
    '$',
    '$$ROOT',
    '$a.0',
    'a..b',
    '__proto__',
    'constructor',
    '../x',
    "'; --",
    '\0',
    'ñ€😀',
    'x'.repeat(300),
  ],
  ...[[], [[]], [null], [{}], {}, { '': 1 }, { $gt: 1 }, { a: { $numberLong: 1 } }, { $literal: [] }],
  ...[new Double(1), Long.MAX_VALUE, Long.MIN_VALUE, Decimal128.fromString('1E+6000'), Decimal128.fromString('NaN')],
  ...[new Date(0), new Date(8.64e15), new Timestamp({ t: 0xffffffff, i: 0xffffffff }), new MinKey(), new MaxKey()],
  ...[
    new ObjectId('0'.repeat(24)),
    new UUID('0'.repeat(32)),
    new Binary(Buffer.alloc(0)),
    new Binary(Buffer.of(1), 128),
  ],
  ...[new BSONRegExp('(a+)+$', 'i'), new BSONRegExp('['), new Code('x'), new Code('x', { a: 1 }), new BSONSymbol('s')],
];

const isPlain = (value) => Array.isArray(value) || value?.constructor === Object;

/** A copy that is still well formed, with one value swapped, dropped or moved, or one name changed. */
export function mutateValue(dice, value, odd = ODD_VALUES) {
  const entries = isPlain(value) ? Object.entries(value) : [];
  if (entries.length === 0) return dice.pick(odd);
  const at = dice.below(entries.length);
  const [name, inner] = entries[at];
  const changes = [
    [[name, dice.pick(odd)]],
    [[name, dice.pick(entries)[1]]],
    [[name, [inner]]],
    [[dice.pick(['', '$', '0', 'a.b', '$set', '_id', 'constructor']), inner]],
    [],
  ];
  const changed = entries.toSpliced(
    at,
    1,
    ...(isPlain(inner) && !dice.oneIn(4) ? [[name, mutateValue(dice, inner, odd)]] : dice.pick(changes)),
  );
  return Array.isArray(value) ? changed.map(([, item]) => item) : Object.fromEntries(changed);
}
