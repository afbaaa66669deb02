import { Failure } from '../failure.js';
import { unquote } from '../units.js';

/** The `_data` of a resume token: upper-case hex, which sorts in stream order. */
export type Token = string;

/** A marker byte, the cluster time's seconds and increment, then more that only a node reads. */
const TOKEN = /^82(?:[0-9a-f]{2}){9,}$/i;

/** The value of a `_data` field, however a shell, a logger or a word processor has quoted it. */
const DATA_FIELD = /\b_data[\\"'’”\s]*[:=][\\"'‘“\s]*([^\\"'’”\s,}]*)/;

export const TOKEN_HINT = "A token is the hex in an event's _id._data. A whole event line will also do.";

export const isToken = (data: unknown): data is Token => typeof data === 'string' && TOKEN.test(data);

/** How the tokens of one second begin, or those of one cluster time. */
export const tokenPrefix = (...secondsAndIncrement: number[]): string =>
  `82${secondsAndIncrement.map((part) => part.toString(16).toUpperCase().padStart(8, '0')).join('')}`;

/** The part of a token that holds its cluster time, which all the events of one commit share. */
export const commitOf = (token: Token): string => token.slice(0, 18);

/** The part that gives its position. The rest names a consumer's reader, a live query or a snapshot's progress. */
export const plainPartOf = (token: Token): string => token.slice(0, 72);

export const secondsOf = (token: Token): number => Number.parseInt(token.slice(2, 10), 16);

/** An event that was only half written has not been seen, so its token would skip it. */
export function isCutOff(record: string): boolean {
  if (!/^\{\s*("|$)/.test(record)) return false;
  const structure = record.replace(/"[^"\\]*(?:\\.[^"\\]*)*("|\\?$)/g, '');
  return structure.split('{').length > structure.split('}').length;
}

/** Text that is JSON is read exactly, since a document inside an event may have a `_data` too. */
function tokenInJson(record: string): string | undefined {
  try {
    const last = [JSON.parse(record)].flat().at(-1);
    return String(last._id?._data ?? last._data ?? last);
  } catch {
    return undefined;
  }
}

/**
 * The token in text as people paste or save it: bare or quoted hex, `{_data: '…'}`, or an event. Of several, one
 * after another, it is the last.
 */
export function findToken(text: string): Token | undefined {
  const lines = text.trim().replace(/\r\n?/g, '\n');
  const record = lines.slice(lines.lastIndexOf('\n{') + 1);
  if (isCutOff(record)) {
    throw new Failure('usage', 'The last event is cut off.', 'Resume from the last one that is whole.');
  }
  const candidates = [
    tokenInJson(lines) ?? tokenInJson(record),
    // In a list that is not JSON there is no telling which `_data` is the last event's.
    lines.startsWith('[') ? undefined : DATA_FIELD.exec(record)?.[1],
    unquote(record.slice(record.lastIndexOf('\n') + 1).replace(/[,;]$/, '')),
  ];
  return candidates.find(isToken)?.toUpperCase();
}
