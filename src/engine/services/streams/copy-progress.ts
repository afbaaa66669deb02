import { hash } from 'node:crypto';
import type { Key } from '../../base/bson/key.js';
import { describePartition, type Partition } from '../../base/keys/partition.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import { badToken } from '../../storage/history/token.js';

/** A collection's UUID in upper-case hex. It outlasts a rename, so the copy goes by it and never by a name. */
export type CollectionId = string;

const BEFORE_ALL: CollectionId = '0'.repeat(32);
export const AFTER_ALL: CollectionId = 'F'.repeat(32);

export const collectionIdOf = (uuid: Buffer): CollectionId => uuid.toString('hex').toUpperCase();

/** A token holds this much of a key. */
const KEY_LENGTH_MAX = 128;

/** The last key that has been copied of a collection. */
export interface LastKey {
  /** Read from a token, a long key is only its beginning, until `recoverKey` has found the rest. */
  readonly key: Key;
  /** What identifies a long key, and a time at which its document existed. */
  readonly long?: { readonly digest: string; readonly seenAt: ClusterTime } | undefined;
}

export const NO_KEY: LastKey = { key: '' };

/**
 * How far a copy has come, which is what its tokens carry. Collections are copied in the order of their ids, and
 * each in the order of its keys. As hex:
 *
 *     count:6 | fragments:1 | binding:3 | through:16 | pending count:1 | pending:16 each | is long:1 | last key
 *
 * A long key is `seen at:7 | digest:16` and its first characters. Any other is all its characters.
 */
export interface CopyProgress {
  /** Of its partition's documents passed, delivered or not. It leads, so that tokens of one time sort in stream order. */
  readonly count: number;
  /** How many of the next document's fragments have been delivered. */
  readonly fragments: number;
  /** A hash of the scope and the partition. To a stream of any other, the rest would mean something else. */
  readonly binding: string;
  /** The collections up to this one have been copied, except for those that are pending. */
  readonly through: CollectionId;
  /** The collection being copied, then those renamed into the scope behind `through`, of which nothing has been. */
  readonly pending: readonly CollectionId[];
  readonly last: LastKey;
}

export const bindingOf = (scope: string, partition: Partition | undefined): string =>
  hash('sha1', `${partition ? describePartition(partition) : ''} ${scope}`)
    .slice(0, 6)
    .toUpperCase();

export const firstProgress = (scope: string, partition: Partition | undefined): CopyProgress => ({
  count: 0,
  fragments: 0,
  binding: bindingOf(scope, partition),
  through: BEFORE_ALL,
  pending: [],
  last: NO_KEY,
});

export const isFinished = ({ through, pending }: CopyProgress): boolean =>
  through === AFTER_ALL && pending.length === 0;

export const digestOf = (key: Key): string => hash('sha256', key).slice(0, 32).toUpperCase();

/** Spelled out, because a spread for each document costs as much as reading it. */
export function pastDocument(
  { count, binding, through, pending }: CopyProgress,
  key: Key,
  seenAt: ClusterTime,
): CopyProgress {
  const last = { key, long: key.length > KEY_LENGTH_MAX ? { digest: digestOf(key), seenAt } : undefined };
  return { count: count + 1, fragments: 0, binding, through, pending, last };
}

const hex = (number: number, bytes: number) =>
  number
    .toString(16)
    .toUpperCase()
    .padStart(2 * bytes, '0');

export function formatProgress({ count, fragments, binding, through, pending, last }: CopyProgress): string {
  const identity = last.long ? `01${hex(last.long.seenAt, 7)}${last.long.digest}` : '00';
  const characters = Buffer.from(last.key.slice(0, KEY_LENGTH_MAX), 'latin1').toString('hex').toUpperCase();
  const collections = through + hex(pending.length, 1) + pending.join('');
  return hex(count, 6) + hex(fragments, 1) + binding + collections + identity + characters;
}

/** @param text Upper-case hex. */
export function parseProgress(text: string): CopyProgress {
  let at = 0;
  const take = (bytes: number) => {
    at += 2 * bytes;
    if (at > text.length) throw badToken();
    return text.slice(at - 2 * bytes, at);
  };
  const takeNumber = (bytes: number) => Number.parseInt(take(bytes), 16);
  const head = { count: takeNumber(6), fragments: takeNumber(1), binding: take(3), through: take(16) };
  const pending = Array.from({ length: takeNumber(1) }, () => take(16));
  const long = takeNumber(1) ? { seenAt: takeNumber(7), digest: take(16) } : undefined;
  const key = Buffer.from(text.slice(at), 'hex').toString('latin1');
  if (key.length > KEY_LENGTH_MAX || (long && key.length < KEY_LENGTH_MAX)) throw badToken();
  return { ...head, pending, last: { key, long } };
}

/** Whether the client has been sent this document, if it exists, and so must be sent its changes. */
export function isCopied({ through, pending, last }: CopyProgress, collection: CollectionId, key: () => Key): boolean {
  return collection === pending[0] ? key() <= last.key : collection <= through && !pending.includes(collection);
}
