import { gather } from '../client/raw-reads.js';
import { byId, identityOf, idOf, type RawValue } from '../ejson/raw.js';
import { type CollectionName, isInScope } from '../input/namespace.js';
import { isCapped, isInternal } from '../mirror/catalog.js';
import type { Copies } from './copies.js';
import { type Copy, describeId, type Ends } from './copy.js';
import { type Notice, nameOf } from './feed.js';
import type { Source } from './source.js';

/** A capped collection's documents are sorted in memory, so they are fetched only this many at a time. */
const ORDERED_FETCH_DOCUMENTS = 200;

/** A set of `_id`s that keeps the order in which they were added. */
type Ids = Map<string, RawValue>;

/**
 * Brings the target up to date with what these notices say has changed. Resolves with how many concerned it.
 *
 * An event of MongoDB's does not say where in its document an update put a field. So the changed documents are read
 * from the source as they are now, which is also less work when one document changes often.
 */
export async function applyNotices(notices: readonly Notice[], copies: Copies, source: Source): Promise<number> {
  const ofSchema = notices.filter(({ id }) => !id);
  if (ofSchema.length > 0) {
    // A collection that was dropped can come back with the same UUID, as `mongorestore --preserveUUID` makes it.
    const gapped = ofSchema.filter(
      (notice) => notice.operation === 'drop' || (notice.operation === 'rename' && !isInSight(nameOf(notice), source)),
    );
    await copies.reconcile(new Set(ofSchema.map(({ uuid }) => uuid)), new Set(gapped.map(({ uuid }) => uuid)));
  }
  const groups = new Map<Copy, Notice[]>();
  for (const notice of notices) {
    const copy = copies.get(notice.uuid);
    if (!copy) continue;
    copy.hasChanged = true;
    if (!groups.has(copy)) groups.set(copy, []);
    if (notice.id) groups.get(copy)?.push(notice);
  }
  for (const [copy, group] of groups) await refresh(copy, group, source);
  return [...groups.values()].reduce((count, group) => count + group.length, ofSchema.length);
}

const isInSight = (name: CollectionName, { scope }: Source): boolean =>
  !isInternal(name.database) && isInScope(name, scope);

async function refresh(copy: Copy, notices: readonly Notice[], source: Source): Promise<void> {
  const isOrdered = isCapped(copy.listing);
  const removed: Ids = new Map();
  const stale: Ids = new Map();
  // The copy seldom has these yet, and an insert costs the target less than a replacement.
  const inserted: Ids = new Map();
  for (const notice of notices) {
    const id = notice.id as RawValue;
    const key = identityOf(id);
    // The insert of a capped collection's document decides its place, even if a later version has been copied already.
    if (notice.operation === 'delete' || (notice.operation === 'insert' && isOrdered && copy.takesNew)) {
      removed.set(key, id);
      stale.delete(key);
      inserted.delete(key);
    }
    if (notice.operation === 'insert' && !isOrdered) inserted.set(key, id);
    else if (notice.operation !== 'delete' && !inserted.has(key)) stale.set(key, id);
  }
  // One that the source no longer has is left for its delete event, which is still to come.
  await copy.remove([...removed.values()]);
  const ids = [...stale.values()];
  for await (const batch of isOrdered ? fetchInOrder(copy, ids, source) : source.fetch(copy.listing, ids)) {
    await copy.put(batch);
  }
  for await (const batch of source.fetch(copy.listing, [...inserted.values()])) await copy.insert(batch);
}

async function* fetchInOrder({ listing }: Copy, ids: readonly RawValue[], source: Source): AsyncGenerator<Buffer[]> {
  for (let start = 0; start < ids.length; start += ORDERED_FETCH_DOCUMENTS) {
    const some = ids.slice(start, start + ORDERED_FETCH_DOCUMENTS);
    const found = byId(await gather(source.fetch(listing, some)));
    yield some.map((id) => found.get(identityOf(id))).filter((document) => document !== undefined);
  }
}

/** Reads a copy's postponed documents again. Resolves with why one is still kept out, if any is. */
export async function retryPostponed(copy: Copy, { source, ledger }: Ends): Promise<string | undefined> {
  let obstacle: string | undefined;
  for await (const ids of ledger.postponed(copy.entry)) {
    const resolved: Ids = new Map(ids.map((id) => [identityOf(id), id]));
    for await (const batch of source.fetch(copy.listing, ids)) {
      for (const { item, message } of await copy.put(batch)) {
        resolved.delete(identityOf(idOf(item)));
        obstacle = `The document ${describeId(idOf(item))} is refused: ${message}`;
      }
    }
    await ledger.resolve(copy.entry, [...resolved.values()]);
  }
  copy.hasPostponed = obstacle !== undefined;
  return obstacle;
}
