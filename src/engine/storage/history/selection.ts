import { bucketOfHash, holdsBucket, type Partition } from '../../base/keys/partition.js';
import type { Namespace } from '../../base/namespace.js';
import { DOCUMENT_OPERATIONS, type Operations, type StoredEvent } from './event.js';
import type { KeyFilter } from './event-keys.js';
import type { Position } from './token.js';

/** The events that a stream could want, as far as their namespace, operation and bucket tell. */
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

/** A change of schema concerns every document. */
export const selects = (selection: Selection, { namespace, operation, bucket }: StoredEvent): boolean =>
  (!(operation & DOCUMENT_OPERATIONS) || wantsBucket(selection, bucket)) &&
  (selection.operationsOf(namespace) & operation) !== 0;
