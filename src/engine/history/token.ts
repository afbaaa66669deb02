import { hash } from 'node:crypto';
import { Doc } from '../bson/document.js';
import { Timestamp } from '../bson/value.js';
import { type ClusterTime, fromTimestamp, toTimestamp } from '../cluster-time.js';
import { CommandError } from '../errors.js';
import { databaseOf, type Namespace } from '../namespace.js';

/** A place in the one order of events: an event's own, or the end of a commit. */
export interface Position {
  readonly time: ClusterTime;
  readonly index: number;
}

const END_OF_COMMIT = 0xffffffff;

export const endOf = (time: ClusterTime): Position => ({ time, index: END_OF_COMMIT });

export const comparePositions = (a: Position, b: Position): number => a.time - b.time || a.index - b.index;

/** In the order that they sort in at one position. */
export const TokenKind = { event: 0, invalidate: 1, progress: 2 } as const;

/**
 * A resume token. As upper-case hex, which sorts in stream order:
 *
 *     82 | seconds:4 | increment:4 | index:4 | kind:1 | fragment:1 | format:1 | cluster id:8 | origin:12
 *
 * The first nine bytes are MongoDB's, because connectors read the time out of them.
 */
export interface Token extends Position {
  readonly kind: number;
  /** From 1 for the fragments of a split event, otherwise 0. */
  readonly fragment: number;
  readonly clusterId: string;
  /** Short hashes of the event's database and namespace, then of those that a rename leads to. */
  readonly origin: string;
}

const TOKEN_FORMAT = 1;
const HASH_DIGITS = 6;
export const NO_ORIGIN = '0'.repeat(4 * HASH_DIGITS);

const BYTE_DIGITS = Array.from({ length: 256 }, (_, byte) => byte.toString(16).padStart(2, '0').toUpperCase());
const hex8 = (byte: number) => BYTE_DIGITS[byte & 0xff] as string;
const hex32 = (word: number) => hex8(word >>> 24) + hex8(word >>> 16) + hex8(word >>> 8) + hex8(word);
const shortHash = (name: string) => hash('sha1', name).slice(0, HASH_DIGITS).toUpperCase();

export const originOf = (namespace: Namespace, to = namespace): string =>
  [namespace, to].map((name) => shortHash(databaseOf(name)) + shortHash(name)).join('');

/** Whether the token's event was about this database or namespace. */
export const isAbout = ({ origin }: Token, name: string): boolean =>
  [0, 2].some((pair) => origin.startsWith(shortHash(name), (pair + Number(name.includes('.'))) * HASH_DIGITS));

export function formatToken({ time, index, kind, fragment, clusterId, origin }: Token): string {
  const { seconds, increment } = toTimestamp(time);
  const place = hex32(seconds) + hex32(increment) + hex32(index) + hex8(kind) + hex8(fragment);
  return `82${place}${hex8(TOKEN_FORMAT)}${clusterId}${origin}`;
}

const HEX_DIGITS = Buffer.from('0123456789ABCDEF');

/** Turns a token's text into that of another position. Events of one collection differ in nothing else. */
export function movePosition(text: Buffer, start: number, { time, index }: Position): void {
  const { seconds, increment } = toTimestamp(time);
  for (let digit = 0, at = start + 2; digit < 8; digit++, at++) {
    const shift = 28 - 4 * digit;
    text[at] = HEX_DIGITS[(seconds >>> shift) & 15] as number;
    text[at + 8] = HEX_DIGITS[(increment >>> shift) & 15] as number;
    text[at + 16] = HEX_DIGITS[(index >>> shift) & 15] as number;
  }
}

export const tokenDocument = (token: Token): Doc => Doc.of([['_data', formatToken(token)]]);

export function parseToken(document: Doc): Token {
  const data = document.get('_data');
  if (typeof data !== 'string') throw new CommandError(40647, 'Bad resume token: _data is missing or not a string');
  const text = data.toUpperCase();
  const numberAt = (byte: number, length: number) => Number.parseInt(text.slice(2 * byte, 2 * (byte + length)), 16);
  if (!/^82[0-9A-F]{70}$/.test(text) || numberAt(15, 1) === 0 || numberAt(13, 1) > TokenKind.progress) {
    throw new CommandError('FailedToParse', 'Bad resume token: _data is not a token that Tesela gave out');
  }
  if (numberAt(15, 1) > TOKEN_FORMAT) {
    throw new CommandError('FailedToParse', 'Bad resume token: it has the format of a later version of Tesela');
  }
  return {
    time: fromTimestamp(new Timestamp(numberAt(1, 4), numberAt(5, 4))),
    index: numberAt(9, 4),
    kind: numberAt(13, 1),
    fragment: numberAt(14, 1),
    clusterId: text.slice(32, 48),
    origin: text.slice(48),
  };
}
