import { isStandby, openedAtOf } from '../../engine/services/streams/consumers/readers.js';
import { parseProgress } from '../../engine/services/streams/copy-progress.js';
import {
  compareTokens,
  formatToken,
  isEndOfCommit,
  type Token as Parts,
  parseTokenText,
} from '../../engine/storage/history/token.js';
import type { Token } from './token.js';

// What a watch needs to know of the inside of Tesela's own tokens.

/** Undefined for a token that Tesela did not give out. The node says what is wrong with it. */
function partsOf(token: Token): Parts | undefined {
  try {
    return parseTokenText(token);
  } catch {
    return undefined;
  }
}

/** How many documents a snapshot had passed at a token, if it was under way. */
export function copiedAt(token: Token): number | undefined {
  const copy = partsOf(token)?.copy;
  try {
    return copy === undefined ? undefined : parseProgress(copy).count;
  } catch {
    return undefined;
  }
}

/** Unlike their text, this disregards which reader of a consumer each was given to. */
export function isAfter(a: Token, b: Token): boolean {
  const [first, second] = [partsOf(a), partsOf(b)];
  return first && second ? compareTokens(first, second) > 0 : a > b;
}

/** Whether more events of the token's commit may follow it. */
export const isMidCommit = (token: Token): boolean => !isEndOfCommit(parseTokenText(token));

export const readerOf = (token: Token): string | undefined => partsOf(token)?.reader;

/** The same position, for another reader of a consumer or for none. */
export function withReader(token: Token, reader: string | undefined): Token {
  const parts = partsOf(token);
  return parts ? formatToken({ ...parts, reader }) : token;
}

/** Whether it is from a stream that is waiting for an exclusive consumer. */
export const isOfStandby = (token: Token): boolean => isStandby(readerOf(token));

/** The cluster time from which the reader that saved a token had been reading, at the latest. */
export function readSince(token: Token): number {
  const { reader, time = 0 } = partsOf(token) ?? {};
  return reader ? openedAtOf(reader) : time;
}
