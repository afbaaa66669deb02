import type { RawValue } from '../../../ejson/raw.js';
import { type CollectionName, isInScope, namespaceOf, type Scope } from '../../../input/namespace.js';
import { Rejection } from '../../destination.js';
import type { Change } from './change.js';

/** Gives the source's present documents. */
export type LookUp = (name: CollectionName, ids: RawValue[]) => Promise<Buffer[]>;

/** For a destination that keeps a copy of collections. */
export interface MirrorSettings {
  readonly uri: string;
  /** The key under which the destination keeps the position. */
  readonly job: string;
  readonly scope: Scope;
  /** Whether the stream copies a collection that is renamed into its scope, as one that began with a snapshot does. */
  readonly copiesNewcomers?: boolean;
  /** Whether a document is this worker's, if several share the stream. */
  readonly owns?: ((id: RawValue) => boolean) | undefined;
  /** Whether the document of an update or a replace still belongs in the copy, if a filter decides that. */
  readonly stillMatches?: ((event: Buffer) => boolean) | undefined;
  readonly lookUp: LookUp;
}

/** Rejects a rename that brings documents which no event holds. */
export function checkRename(
  { name: from, newName: to }: Change,
  { scope, copiesNewcomers }: Pick<MirrorSettings, 'scope' | 'copiesNewcomers'>,
): void {
  if (copiesNewcomers || isInScope(from, scope)) return;
  const problem = `${namespaceOf(from)} was not watched, so the documents that it brings to ${namespaceOf(to)} are in no event`;
  throw new Rejection(problem, true);
}
