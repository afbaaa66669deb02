import { holdsBucket, type Partition } from '../../base/keys/partition.js';
import type { Namespace } from '../../base/namespace.js';
import { DOCUMENT_OPERATIONS, type Operations, type StoredEvent } from './event.js';
import type { Equality } from './sieve.js';
import type { Position } from './token.js';

/** The events that a stream could want, as far as their namespace, operation and bucket tell. */
export interface Selection {
  /** Set when it is about one collection. */
  readonly namespace: Namespace | undefined;
  readonly partition: Partition | undefined;
  readonly wantsImages: boolean;
  /** A page may leave out the events that fail it. */
  readonly equality?: Equality | undefined;
  operationsOf(namespace: Namespace): Operations;
}

/** All the selected events after the position that was asked for, up to and including `through`. */
export interface Page {
  readonly events: readonly StoredEvent[];
  readonly through: Position;
}

/** A change of schema belongs to every partition. */
export const selects = (selection: Selection, { namespace, operation, bucket }: StoredEvent): boolean =>
  (!selection.partition || !(operation & DOCUMENT_OPERATIONS) || holdsBucket(selection.partition, bucket)) &&
  (selection.operationsOf(namespace) & operation) !== 0;
