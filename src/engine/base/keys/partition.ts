import type { Key } from '../bson/key.js';

/** One of `of` disjoint parts of a stream's documents. */
export interface Partition {
  readonly index: number;
  readonly of: number;
}

const BUCKET_BITS = 16;

/**
 * 32 bits, which history stores with each event and in its key filters. It must never change: searches would miss
 * events, and workers would trade documents in mid-stream.
 */
export function documentHashOf(key: Key): number {
  let hash = 0x811c9dc5;
  for (let at = 0; at < key.length; at++) hash = Math.imul(hash ^ key.charCodeAt(at), 0x01000193);
  hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
  return Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35);
}

export const bucketOfHash = (hash: number): number => hash >>> (32 - BUCKET_BITS);

export const bucketOf = (key: Key): number => bucketOfHash(documentHashOf(key));

/** Partitions are runs of buckets, so partition `i` of `n` is exactly partitions `2i` and `2i + 1` of `2n`. */
export const holdsBucket = ({ index, of }: Partition, bucket: number): boolean =>
  (bucket * of) >>> BUCKET_BITS === index;

export const describePartition = ({ index, of }: Partition): string => `${index}/${of}`;
