import { Doc } from '../../../base/bson/document.js';
import { encodeKey, type Key } from '../../../base/bson/key.js';
import { int32At } from '../../../base/bson/layout.js';
import { Type, type Value } from '../../../base/bson/value.js';
import type { Namespace } from '../../../base/namespace.js';
import type { Position } from '../token.js';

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

export const ALL_OPERATIONS: Operations = Object.values(OPERATION_BITS).reduce<number>((all, bit) => all | bit, 0);

export const operationTypeOf = (name: OperationName): string => (name === 'dropView' ? 'drop' : name);

/**
 * An event as the tail and the segments hold it, encoded once for all streams:
 *
 *     time:f64 | index:u32 | operation:u16 | bucket:u16 | pre-image bytes:u32 | post-image bytes:u32 | event | expansion
 *
 * The event is what a plain stream delivers. The expansion holds the fields that `showExpandedEvents` adds, and the
 * `HIDDEN_FIELDS`.
 */
export interface StoredEvent extends Position {
  readonly operation: Operations;
  /** Of its document's key, if it has one. */
  readonly bucket: number;
  /** The other half of that key's hash. It goes into the block's key filter, and is 0 in an event read from a block. */
  readonly fingerprint: number;
  /** The name that it is filed under. A rename is filed under both. */
  readonly namespace: Namespace;
  readonly bytes: Buffer;
  readonly start: number;
  readonly before: Doc | undefined;
  readonly after: Doc | undefined;
  /** It is an update whose images must be worked out from a patch, as `image-chains.ts` describes. */
  readonly isPatched: boolean;
  /** Of its commit, and shared by all of that commit's events. Those of format 1 have none. */
  readonly origin: Doc | undefined;
}

/** Stored among the bits of the operation. */
export const PATCHED_BIT = 0x8000;

/** The fields of an expansion that are no fields of an expanded event. */
export const HIDDEN_FIELDS: ReadonlySet<string> = new Set(['disambiguatedPaths', 'definition', 'patch', 'base']);

export const EVENT_HEADER_BYTES = 24;

const expansionStart = (bytes: Buffer, start: number) =>
  start + EVENT_HEADER_BYTES + int32At(bytes, start + EVENT_HEADER_BYTES);

export const bodyOf = ({ bytes, start }: StoredEvent): Doc => Doc.read(bytes, start + EVENT_HEADER_BYTES);

export const expansionOf = ({ bytes, start }: StoredEvent): Doc => Doc.read(bytes, expansionStart(bytes, start));

export function endOfEvent(bytes: Buffer, start: number): number {
  const expansionAt = expansionStart(bytes, start);
  return expansionAt + int32At(bytes, expansionAt);
}

export const lengthOf = ({ bytes, start }: StoredEvent): number => endOfEvent(bytes, start) - start;

export const operationAt = (bytes: Buffer, start: number): Operations => int32At(bytes, start + 12) & (PATCHED_BIT - 1);

export const bucketAt = (bytes: Buffer, start: number): number => int32At(bytes, start + 12) >>> 16;

/** Those whose event holds the document that was written. */
export const WHOLE_WRITES: Operations = OPERATION_BITS.insert | OPERATION_BITS.replace;

/** An element's type, its name, and the name's terminator. */
const headOf = (name: string): number => name.length + 2;

/** The `fullDocument` of one of `WHOLE_WRITES`. The fields before it are always the same, so no name is read. */
export function writtenDocumentAt(bytes: Buffer, start: number): Doc {
  let at = start + EVENT_HEADER_BYTES + 4 + headOf('_id');
  at += int32At(bytes, at);
  if (bytes[at] === Type.object) at += headOf('lsid') + int32At(bytes, at + headOf('lsid')) + headOf('txnNumber') + 8;
  at += headOf('operationType') + 4 + int32At(bytes, at + headOf('operationType'));
  return Doc.read(bytes, at + headOf('clusterTime') + 8 + headOf('wallTime') + 8 + headOf('fullDocument'));
}

export const imageLengthOf = ({ before, after }: StoredEvent): number =>
  (before?.byteLength ?? 0) + (after?.byteLength ?? 0);

/** A commit's origin is counted with its first event. */
export const originLengthOf = ({ index, origin }: StoredEvent): number => (index === 0 && origin?.byteLength) || 0;

/** It may lie in a larger buffer. */
export const bytesOf = (event: StoredEvent): Buffer => event.bytes.subarray(event.start, event.start + lengthOf(event));

export function readEvent(
  namespace: Namespace,
  bytes: Buffer,
  start: number,
  before: Doc | undefined,
  after: Doc | undefined,
  origin: Doc | undefined,
  time = bytes.readDoubleLE(start),
): StoredEvent {
  return {
    time,
    index: int32At(bytes, start + 8),
    operation: operationAt(bytes, start),
    bucket: bucketAt(bytes, start),
    fingerprint: 0,
    namespace,
    bytes,
    start,
    before,
    after,
    isPatched: (int32At(bytes, start + 12) & PATCHED_BIT) !== 0,
    origin,
  };
}

/** Of the document that it changes. */
export const keyOf = (event: StoredEvent): Key =>
  encodeKey((bodyOf(event).get('documentKey') as Doc).get('_id') as Value);

/** The name in its `ns`, or in a rename's `to`. That of a database has no collection. */
export function namespaceIn(event: StoredEvent, field: 'ns' | 'to'): Namespace {
  const name = bodyOf(event).get(field) as Doc;
  return `${name.get('db')}.${name.get('coll') ?? ''}`;
}

/** Makes the header agree with an event whose images had expired when it was read. It must own its bytes. */
export function forgetMissingImages({ bytes, start, before, after }: StoredEvent): void {
  if (!before && !after) bytes.fill(0, start + 16, start + EVENT_HEADER_BYTES);
}

/** Whether its write kept images, even if they were not read with it. */
export const hasImages = ({ bytes, start, isPatched }: StoredEvent): boolean =>
  isPatched || int32At(bytes, start + 16) > 0;
