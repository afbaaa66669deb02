import { hash } from 'node:crypto';
import { Doc } from '../../base/bson/document.js';
import { Timestamp } from '../../base/bson/value.js';
import { CommandError } from '../../base/errors.js';
import { databaseOf, type Namespace } from '../../base/namespace.js';
import { type ClusterTime, fromTimestamp, toTimestamp } from '../../base/time/cluster-time.js';

/** A place in the one order of events: an event's own, or the end of a commit. */
export interface Position {
  readonly time: ClusterTime;
  readonly index: number;
}

const END_OF_COMMIT = 0xffffffff;

export const endOf = (time: ClusterTime): Position => ({ time, index: END_OF_COMMIT });

export const justBefore = ({ time, index }: Position): Position =>
  index > 0 ? { time, index: index - 1 } : endOf(time - 1);

export const isEndOfCommit = ({ index }: Position): boolean => index === END_OF_COMMIT;

export const comparePositions = (a: Position, b: Position): number => a.time - b.time || a.index - b.index;

/** In the order that they sort in at one position. `copy` is progress while a snapshot is being copied. */
export const TokenKind = { event: 0, invalidate: 1, copy: 2, progress: 3 } as const;

/**
 * A resume token. As upper-case hex, which sorts in stream order:
 *
 *     82 | seconds:4 | increment:4 | index:4 | kind:1 | fragment:1 | format:1 | cluster id:8 | origin:12
 *
 * The first nine bytes are MongoDB's, because connectors read the time out of them. A consumer's stream goes on with
 * `01 | reader:14`, a live query then with `03 | query:4`, and a snapshot that is being copied then with `02 | copy`.
 */
export interface Token extends Position {
  readonly kind: number;
  /** From 1 for the fragments of a split event, otherwise 0. */
  readonly fragment: number;
  readonly clusterId: string;
  /** Short hashes of the event's database and namespace, then of those that a rename leads to. */
  readonly origin: string;
  /** Described in `streams/consumers/readers.ts`. */
  readonly reader?: string | undefined;
  /** A digest of the live query whose stream gave it out. */
  readonly query?: string | undefined;
  /** Described in `streams/copy-progress.ts`. */
  readonly copy?: string | undefined;
}

/** What a stream's tokens say besides a position. */
export type Bookmarks = Pick<Token, 'clusterId' | 'reader' | 'query' | 'copy'>;

const TOKEN_FORMAT = 1;
const HASH_DIGITS = 6;
const NO_ORIGIN = '0'.repeat(4 * HASH_DIGITS);

/** Far above the longest that is given out. */
const TOKEN_LENGTH_MAX = 2048;
const TOKEN =
  /^82[0-9A-F]{70}(?:01(?<reader>[0-9A-F]{28}))?(?:03(?<query>[0-9A-F]{8}))?(?:02(?<copy>(?:[0-9A-F]{2})+))?$/;

const BYTE_DIGITS = Array.from({ length: 256 }, (_, byte) => byte.toString(16).padStart(2, '0').toUpperCase());
const hex8 = (byte: number) => BYTE_DIGITS[byte & 0xff] as string;
const hex32 = (word: number) => hex8(word >>> 24) + hex8(word >>> 16) + hex8(word >>> 8) + hex8(word);
const shortHash = (name: string) => hash('sha1', name).slice(0, HASH_DIGITS).toUpperCase();

export const originOf = (namespace: Namespace, to = namespace): string =>
  [namespace, to].map((name) => shortHash(databaseOf(name)) + shortHash(name)).join('');

/** Whether the token's event was about this database or namespace. */
export const isAbout = ({ origin }: Token, name: string): boolean =>
  [0, 2].some((pair) => origin.startsWith(shortHash(name), (pair + Number(name.includes('.'))) * HASH_DIGITS));

/** The token of a position that no event has. */
export function progressToken({ time, index }: Position, { clusterId, reader, query, copy }: Bookmarks): Token {
  const kind = copy ? TokenKind.copy : TokenKind.progress;
  return { time, index, kind, fragment: 0, clusterId, origin: NO_ORIGIN, reader, query, copy };
}

/** Where a stream resumes. An event's token has it read again, because fragments or an invalidate may follow. */
export function positionBefore({ time, index, kind }: Token): Position {
  return kind === TokenKind.event ? justBefore({ time, index }) : { time, index };
}

/** In stream order, whichever readers they were given to. */
export function compareTokens(a: Token, b: Token): number {
  const order = comparePositions(a, b) || a.kind - b.kind || a.fragment - b.fragment;
  if (order !== 0 || a.kind !== TokenKind.copy || a.copy === b.copy) return order;
  return (a.copy ?? '') < (b.copy ?? '') ? -1 : 1;
}

export const suffixOf = ({ reader, query, copy }: Bookmarks): string =>
  (reader ? `01${reader}` : '') + (query ? `03${query}` : '') + (copy ? `02${copy}` : '');

export function formatToken(token: Token): string {
  const { time, index, kind, fragment, clusterId, origin } = token;
  const { seconds, increment } = toTimestamp(time);
  const place = hex32(seconds) + hex32(increment) + hex32(index) + hex8(kind) + hex8(fragment);
  return `82${place}${hex8(TOKEN_FORMAT)}${clusterId}${origin}${suffixOf(token)}`;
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

/** In an event, which begins with its token. */
export const TOKEN_TEXT_AT = 24;

export const badToken = (): CommandError =>
  new CommandError('FailedToParse', 'Bad resume token: _data is not a token that Tesela gave out');

export function parseToken(document: Doc): Token {
  const data = document.get('_data');
  if (typeof data !== 'string') throw new CommandError(40647, 'Bad resume token: _data is missing or not a string');
  if (data.length > TOKEN_LENGTH_MAX) throw badToken();
  return parseTokenText(data.toUpperCase());
}

export function parseTokenText(text: string): Token {
  const numberAt = (byte: number, length: number) => Number.parseInt(text.slice(2 * byte, 2 * (byte + length)), 16);
  const suffix = TOKEN.exec(text)?.groups;
  const [kind, format] = [numberAt(13, 1), numberAt(15, 1)];
  if (!suffix || format === 0 || kind > TokenKind.progress) throw badToken();
  if (format > TOKEN_FORMAT) {
    throw new CommandError('FailedToParse', 'Bad resume token: it has the format of a later version of Tesela');
  }
  const { reader, query, copy } = suffix;
  if (copy ? kind === TokenKind.progress || kind === TokenKind.invalidate : kind === TokenKind.copy) throw badToken();
  return {
    time: fromTimestamp(new Timestamp(numberAt(1, 4), numberAt(5, 4))),
    index: numberAt(9, 4),
    kind,
    fragment: numberAt(14, 1),
    clusterId: text.slice(32, 48),
    origin: text.slice(48, 72),
    reader,
    query,
    copy,
  };
}
