import type { Key } from '../../../base/bson/key.js';
import type { Namespace } from '../../../base/namespace.js';
import type { Sliced } from '../../../base/structures/sliced.js';
import type { Collection } from '../../../storage/state/collection.js';
import type { GuardedKey, PendingIntent } from '../intents.js';
import type { Target } from './target.js';

/** Evaluation never waits. When it cannot go on, it returns what it needs, and its caller provides that. */
export type Need = Read | NeedsMatches | NeedsCollection | NeedsVerdict | NeedsKeys | NeedsUpdate | NeedsTurn;

/** Data of the snapshot that cannot be had from this node's store at once. */
export type Read = NeedsDocuments | NeedsHolders;

/** The first of these documents. The others are likely to be wanted next. */
export interface NeedsDocuments {
  readonly need: 'documents';
  readonly collection: Collection;
  readonly ids: readonly Key[];
}

/** The documents that hold these keys of unique indexes, or more of them. */
export interface NeedsHolders {
  readonly need: 'holders';
  readonly keys: readonly GuardedKey[];
}

/** The first matches of a statement's filter, or more of them. */
export interface NeedsMatches {
  readonly need: 'matches';
  readonly target: Target;
}

/** An insert into a collection that does not exist. */
export interface NeedsCollection {
  readonly need: 'collection';
  readonly namespace: Namespace;
}

/** A commit that cannot be built on must be applied, or found void, first. */
export interface NeedsVerdict {
  readonly need: 'verdict';
  readonly pending: PendingIntent;
}

/** The keys of a large document in a text or geospatial index, which take too long to make in one go. */
export interface NeedsKeys {
  readonly need: 'keys';
  readonly work: Sliced;
}

/** The update of a long array, likewise. */
export interface NeedsUpdate {
  readonly need: 'update';
  readonly work: Sliced;
  readonly heldBytes: number;
}

/** The operation has used up its slice of the thread. */
export interface NeedsTurn {
  readonly need: 'turn';
}

export const NEEDS_TURN: NeedsTurn = { need: 'turn' };
