import type { Namespace } from '../namespace.js';
import { isInShare, type Operations, type StoredEvent } from './event.js';
import type { Share } from './share.js';
import type { Position } from './token.js';

/** The events that a stream could want, as far as their namespace, operation and bucket tell. */
export interface Selection {
  /** Set when it is about one collection. */
  readonly namespace: Namespace | undefined;
  readonly share: Share | undefined;
  readonly wantsImages: boolean;
  operationsOf(namespace: Namespace): Operations;
}

/** All the selected events after the position that was asked for, up to and including `through`. */
export interface Page {
  readonly events: readonly StoredEvent[];
  readonly through: Position;
}

export const selects = (selection: Selection, event: StoredEvent): boolean =>
  (selection.operationsOf(event.namespace) & event.operation) !== 0 &&
  isInShare(selection.share, event.operation, event.bucket);
