import { readBatches } from '../../../client/raw-reads.js';
import { fieldOf, fieldsOf, idOf, type RawValue } from '../../../ejson/raw.js';
import { toFields } from '../../../ejson/values.js';
import { SERVER_CODE } from '../../../failure.js';
import { type CollectionName, isInScope } from '../../../input/namespace.js';
import { indexNameOf } from '../../../mirror/catalog.js';
import { type Target, unless } from '../../../mirror/target.js';
import type { Change } from '../copy/change.js';
import { checkRename, type MirrorSettings } from '../copy/settings.js';
import { checkWritten } from './documents.js';

export interface SchemaSettings extends Pick<MirrorSettings, 'scope' | 'owns' | 'copiesNewcomers'> {
  readonly target: Target;
  /** Does the first half of a change, unless it is on record that an earlier try has finished that half. */
  once(firstHalf: () => Promise<void>): Promise<void>;
}

/**
 * Makes one change of schema in the target, in a way that can be repeated after a crash at any point.
 *
 * Workers that share a stream each meet the change at their own time. So they only drop and move their own documents,
 * and leave indexes and options alone.
 */
export async function changeSchema(change: Change, settings: SchemaSettings): Promise<void> {
  const { operation, name } = change;
  const { target, owns } = settings;
  const description = change.field('operationDescription');
  if (operation === 'create') return target.createIfAbsent(name, description);
  if (operation === 'rename') return rename(change, settings);
  if (operation === 'drop') return owns ? moveOwn(target, owns, name, undefined) : target.drop(name);
  if (owns) return;
  const indexes = fieldsOf(fieldOf(description, 'indexes'));
  if (operation === 'createIndexes') return target.createIndexes(name, indexes);
  if (operation === 'dropIndexes') for (const spec of indexes) await target.dropIndex(name, indexNameOf(spec));
  else await modify(target, name, description);
}

/** A target that was filled by a snapshot may lack the collection, or the index, that is changed. */
async function modify(target: Target, name: CollectionName, description: RawValue | undefined): Promise<void> {
  const changes = toFields(description);
  // The first option is Tesela's own, and a view's collation is listed but cannot be set.
  for (const option of ['teselaPauseDeletes', 'collation']) changes.delete(option);
  await unless(SERVER_CODE.NamespaceNotFound, unless(SERVER_CODE.IndexNotFound, target.modify(name, changes)));
}

async function rename(change: Change, settings: SchemaSettings): Promise<void> {
  const { name: from, newName: to } = change;
  const { target, scope, owns, once } = settings;
  checkRename(change, settings);
  // The stream copies the documents of a newcomer next.
  if (!isInScope(from, scope)) return owns ? moveOwn(target, owns, to, undefined) : target.drop(to);
  if (owns) {
    await once(() => moveOwn(target, owns, to, undefined));
    return moveOwn(target, owns, from, to);
  }
  // Once the collection is known to have existed, its absence shows that the rename was made.
  await once(() => target.createIfAbsent(from));
  // Outside the scope the target may have data of its own under the new name.
  const replaces = isInScope(to, scope) || fieldOf(change.field('operationDescription'), 'dropTarget') !== undefined;
  await unless(SERVER_CODE.NamespaceNotFound, target.rename(from, to, replaces));
}

/** Takes a worker's documents out of a collection, and puts them in another if one is named. */
async function moveOwn(
  target: Target,
  owns: (id: RawValue) => boolean,
  from: CollectionName,
  to: CollectionName | undefined,
): Promise<void> {
  const scan = { find: from.collection, projection: to ? undefined : { _id: 1 } };
  for await (const batch of readBatches(target.client.db(from.database), scan)) {
    const own = batch.filter((document) => owns(idOf(document)));
    if (to) checkWritten(await target.replace(to, own));
    checkWritten(await target.remove(from, own.map(idOf)));
  }
}
