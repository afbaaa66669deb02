import { Doc } from '../../../base/bson/document.js';
import type { Key } from '../../../base/bson/key.js';
import type { Updated } from '../../../query/update/compile.js';
import { changedPaths } from '../../../query/update/description.js';
import { OWN_BASE, PATCHED_DOCUMENT_BYTES_MIN } from '../../../storage/history/events/image-chains.js';
import { makePatch } from '../../../storage/journal/patch.js';
import type { Write } from '../../../storage/journal/record.js';
import type { Collection, Index } from '../../../storage/state/collection.js';
import type { View } from './view.js';

/** What a change costs in a record and an event, besides its documents. */
const OVERHEAD_BYTES = 128;

/** What a statement does to one document. An insert has no `before`, and a delete has no `after`. */
export interface Change {
  readonly collection: Collection;
  readonly id: Key;
  readonly before: Doc | undefined;
  readonly after: Doc | undefined;
  readonly updated: Updated | undefined;
  /** What `findAndModify` gives back. */
  readonly returned: Doc | undefined;
}

export function deletion(collection: Collection, id: Key, before: Doc, returned?: Doc): Change {
  return { collection, id, before, after: undefined, updated: undefined, returned };
}

/** The text and geospatial indexes whose fields an update leaves alone. Their keys are too costly to make for nothing. */
export function unaffectedIndexes({ collection: { indexes }, updated }: Change): ReadonlySet<Index> | undefined {
  const isCostly = ({ definition }: Index) => definition.kind !== 'ordered' && !definition.refusesDuplicates;
  if (!updated?.description || !indexes.some(isCostly)) return undefined;
  const paths = changedPaths(updated.description);
  return new Set(indexes.filter((index) => isCostly(index) && !paths.some((path) => index.definition.dependsOn(path))));
}

/** The change as the journal carries it. */
export function toWrite(change: Change, view: Pick<View, 'imageBaseFor'>): Write {
  const { collection, id, before, after, updated } = change;
  const kind = kindOf(change);
  const patch = kind === 'update' ? makePatch(before as Doc, after as Doc) : undefined;
  const isChained = patch && collection.keepsImages && (before as Doc).byteLength >= PATCHED_DOCUMENT_BYTES_MIN;
  const imageBase = isChained ? view.imageBaseFor(collection, id) : undefined;
  return {
    kind,
    namespace: collection.namespace,
    key: id,
    document: after && !patch ? after : Doc.from({ _id: before?.get('_id') }),
    patch,
    grownBytes: (after?.byteLength ?? 0) - (before?.byteLength ?? 0),
    description: updated?.description,
    disambiguatedPaths: updated?.disambiguatedPaths,
    // An image goes to the nodes that keep history, which may not have the document.
    before: collection.keepsImages && (imageBase ?? OWN_BASE) === OWN_BASE ? before : undefined,
    imageBase,
  };
}

/** What the change holds in memory until it is applied. */
export function bytesOf({ id, after }: Change, { document, description, before }: Write): number {
  const documentBytes = (after ?? document).byteLength + (description?.byteLength ?? 0) + (before?.byteLength ?? 0);
  return OVERHEAD_BYTES + id.length + documentBytes;
}

function kindOf({ before, after, updated }: Change): Write['kind'] {
  if (!before) return 'insert';
  if (!after) return 'delete';
  return updated?.description ? 'update' : 'replace';
}
