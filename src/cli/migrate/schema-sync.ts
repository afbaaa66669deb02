import { fieldOf, type RawValue } from '../ejson/raw.js';
import { type Fields, toDriverValue } from '../ejson/values.js';
import { SERVER_CODE, serverCodeOf } from '../failure.js';
import { indexNameOf, isCapped, type Listing, listIndexes } from '../mirror/catalog.js';
import type { Target } from '../mirror/target.js';
import type { Copy, Ends } from './copy.js';
import { DEFAULTS, differingOptions } from './definitions.js';

/** What `collMod` calls the options that `create` has other names for. */
const MODIFIED_AS = new Map([
  ['size', 'cappedSize'],
  ['max', 'cappedMax'],
]);

/** The errors of an index build that a document causes, which may be an old version that is about to be replaced. */
const DOCUMENT_CODES: ReadonlySet<number | undefined> = new Set([
  SERVER_CODE.DuplicateKey,
  SERVER_CODE.CannotIndexParallelArrays,
  SERVER_CODE.CannotExtractGeoKeys,
]);

export const deletesByItself = (listing: Listing, indexes: readonly RawValue[]): boolean =>
  isCapped(listing) || indexes.some((spec) => fieldOf(spec, 'expireAfterSeconds'));

/** While its deletes are paused, a collection loses only the documents that the source's own TTL or cap deletes. */
export const pauseDeletes = (target: Target, listing: Listing, isPaused: boolean): Promise<void> =>
  target.modify(listing, new Map([['teselaPauseDeletes', isPaused]]));

/**
 * Gives a copy the options and the indexes that its source has now.
 *
 * @param inTarget The copy's own listing.
 */
export async function syncDefinition({ source, target }: Ends, copy: Copy, inTarget: Listing): Promise<void> {
  const { listing } = copy;
  const [wanted, present] = await Promise.all([source.indexes(listing), listIndexes(target.client, listing)]);
  if (!inTarget.pausesDeletes && deletesByItself(listing, wanted)) await pauseDeletes(target, listing, true);
  const changes = optionChanges(listing.options, inTarget.options);
  if (changes.size > 0) await target.modify(listing, changes);

  const lacking = new Map(wanted.map((spec) => [indexNameOf(spec), spec]));
  for (const spec of present) {
    const name = indexNameOf(spec);
    const change = indexChange(lacking.get(name), spec);
    if (!change) await target.dropIndex(listing, name);
    else {
      lacking.delete(name);
      if (change.size > 0) await target.modify(listing, new Map([['index', change.set('name', name)]]));
    }
  }
  copy.indexObstacle = undefined;
  for (const [name, spec] of lacking) {
    await target.createIndexes(listing, [spec]).catch((error) => {
      if (!DOCUMENT_CODES.has(serverCodeOf(error))) throw error;
      copy.indexObstacle = `The index ${name} cannot be built: ${error.message}`;
    });
  }
}

/** The other options stay as they are for the life of a collection. */
function optionChanges(wanted: RawValue, present: RawValue): Fields {
  const names = differingOptions(wanted, present).map(({ name }) => name);
  const modifiable = names.filter((name) => DEFAULTS.has(name) || MODIFIED_AS.has(name));
  const valueFor = (name: string) => toDriverValue((fieldOf(wanted, name) ?? DEFAULTS.get(name)) as RawValue);
  return new Map(modifiable.map((name) => [MODIFIED_AS.get(name) ?? name, valueFor(name)]));
}

/** What `collMod` must set to make an index the one that is wanted. Undefined if it must be dropped instead. */
function indexChange(wanted: RawValue | undefined, present: RawValue): Fields | undefined {
  if (!wanted) return undefined;
  const change: Fields = new Map();
  for (const { name, source } of differingOptions(wanted, present)) {
    if (name === 'hidden') change.set(name, source !== undefined);
    else if (name === 'expireAfterSeconds' && source !== undefined) change.set(name, Number(source));
    else return undefined;
  }
  return change;
}
