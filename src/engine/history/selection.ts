import type { Namespace } from '../namespace.js';
import type { Operations, StoredEvent } from './event.js';
import type { Position } from './token.js';

/** The events that a stream could want, as far as their namespace and operation tell. */
export interface Selection {
  /** Set when it is about one collection. */
  readonly namespace: Namespace | undefined;
  readonly wantsImages: boolean;
  operationsOf(namespace: Namespace): Operations;
}

/** All the selected events after the position that was asked for, up to and including `through`. */
export interface Page {
  readonly events: readonly StoredEvent[];
  readonly through: Position;
}

export const selects = (selection: Selection, event: StoredEvent): boolean =>
  (selection.operationsOf(event.namespace) & event.operation) !== 0;
