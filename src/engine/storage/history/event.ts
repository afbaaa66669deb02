import { Doc } from '../../base/bson/document.js';
import { encodeKey, type Key } from '../../base/bson/key.js';
import { int32At } from '../../base/bson/layout.js';
import type { Value } from '../../base/bson/value.js';
import type { Namespace } from '../../base/namespace.js';
import type { Position } from './token.js';

/** One bit for each `operationType`, so that a set of them is a number. The bits are stored. */
export const OPERATION_BITS = {
  insert: 1,
  update: 2,
  replace: 4,
  delete: 8,
  drop: 16,
  rename: 32,
  dropDatabase: 64,
  create: 128,
  createIndexes: 256,
  dropIndexes: 512,
  modify: 1024,
  /** Shown as `drop`, but only under `showExpandedEvents`. */
  dropView: 2048,
  shardCollection: 4096,
} as const;

export type OperationName = keyof typeof OPERATION_BITS;
export type Operations = number;

export const DOCUMENT_OPERATIONS: Operations =
  OPERATION_BITS.insert | OPERATION_BITS.update | OPERATION_BITS.replace | OPERATION_BITS.delete;

export const operationTypeOf = (name: OperationName): string => (name === 'dropView' ? 'drop' : name);

/**
 * An event as the tail and the segments hold it, encoded once for all streams:
 *
 *     time:f64 | index:u32 | operation:u16 | bucket:u16 | pre-image bytes:u32 | post-image bytes:u32 | event | expansion
 *
 * The event is what a plain stream delivers. The expansion holds the fields that `showExpandedEvents` adds.
 */
export interface StoredEvent extends Position {
  readonly operation: Operations;
  /** Of its document's key, if it has one. */
  readonly bucket: number;
  /** The name that it is filed under. A rename is filed under both. */
  readonly namespace: Namespace;
  readonly bytes: Buffer;
  readonly start: number;
  readonly before: Doc | undefined;
  readonly after: Doc | undefined;
}

export const EVENT_HEADER_BYTES = 24;

const expansionStart = (bytes: Buffer, start: number) =>
  start + EVENT_HEADER_BYTES + int32At(bytes, start + EVENT_HEADER_BYTES);

export const bodyOf = ({ bytes, start }: StoredEvent): Doc => Doc.read(bytes, start + EVENT_HEADER_BYTES);

export const expansionOf = ({ bytes, start }: StoredEvent): Doc => Doc.read(bytes, expansionStart(bytes, start));

export function lengthOf({ bytes, start }: StoredEvent): number {
  const expansionAt = expansionStart(bytes, start);
  return expansionAt + int32At(bytes, expansionAt) - start;
}

export const imageLengthOf = ({ before, after }: StoredEvent): number =>
  (before?.byteLength ?? 0) + (after?.byteLength ?? 0);

/** It may lie in a larger buffer. */
export const bytesOf = (event: StoredEvent): Buffer => event.bytes.subarray(event.start, event.start + lengthOf(event));

export function readEvent(
  namespace: Namespace,
  bytes: Buffer,
  start: number,
  before: Doc | undefined,
  after: Doc | undefined,
): StoredEvent {
  const labels = int32At(bytes, start + 12);
  const time = bytes.readDoubleLE(start);
  const index = int32At(bytes, start + 8);
  return { time, index, operation: labels & 0xffff, bucket: labels >>> 16, namespace, bytes, start, before, after };
}

/** Of the document that it changes. */
export const keyOf = (event: StoredEvent): Key =>
  encodeKey((bodyOf(event).get('documentKey') as Doc).get('_id') as Value);
