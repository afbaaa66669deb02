import { bucketOfHash, holdsBucket, type Partition } from '../../../base/keys/partition.js';
import type { Namespace } from '../../../base/namespace.js';
import type { Position } from '../token.js';
import { bucketAt, DOCUMENT_OPERATIONS, type Operations, operationAt, type StoredEvent } from './event.js';
import type { KeyFilter } from './event-keys.js';

/** Is given where a change of a document lies. False means that it is not wanted, and true that it may be. */
export type StoredFilter = (bytes: Buffer, start: number) => boolean;

/** The events that a reader could want, as far as can be told without decoding them. */
export interface Selection {
  /** Set when it is about one collection. */
  readonly namespace: Namespace | undefined;
  readonly partition: Partition | undefined;
  readonly wantsImages: boolean;
  /** A page may leave out the events that fail it. */
  readonly keyFilter?: KeyFilter | undefined;
  /** The hashes of the only documents that are wanted. A page may have events of others too. */
  readonly keyHashes?: readonly number[] | undefined;
  /** It is after the base of a patched image, which is kept for a while after its own event has expired. */
  readonly readsExpired?: boolean | undefined;
  readonly mayPass?: StoredFilter | undefined;
  operationsOf(namespace: Namespace): Operations;
}

/** All the selected events after the position that was asked for, up to and including `through`. */
export interface Page {
  readonly events: readonly StoredEvent[];
  readonly through: Position;
}

const wantsBucket = ({ partition, keyHashes }: Selection, bucket: number): boolean =>
  (!partition || holdsBucket(partition, bucket)) &&
  (!keyHashes || keyHashes.some((hash) => bucketOfHash(hash) === bucket));

export const selects = (selection: Selection, { namespace, bytes, start }: StoredEvent): boolean =>
  selectsStored(selection, namespace, bytes, start);

/** The same for an event that begins at `start`. A change of schema concerns every document. */
export function selectsStored(selection: Selection, namespace: Namespace, bytes: Buffer, start: number): boolean {
  const operation = operationAt(bytes, start);
  if ((selection.operationsOf(namespace) & operation) === 0) return false;
  if ((operation & DOCUMENT_OPERATIONS) === 0) return true;
  return wantsBucket(selection, bucketAt(bytes, start)) && selection.mayPass?.(bytes, start) !== false;
}
