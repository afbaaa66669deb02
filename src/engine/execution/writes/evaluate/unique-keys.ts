import type { Doc } from '../../../base/bson/document.js';
import type { Key } from '../../../base/bson/key.js';
import type { CommandError } from '../../../base/errors.js';
import type { Namespace } from '../../../base/namespace.js';
import type { Index } from '../../../storage/state/collection.js';
import { duplicateKey } from '../../schema/storable.js';
import { type GuardedKey, guardedKey, type Intent, type PendingIntent } from '../intents.js';
import type { Change } from './change.js';
import type { Dependencies } from './dependencies.js';
import type { NeedsHolders, NeedsVerdict } from './needs.js';
import type { OwnWrites } from './own-writes.js';
import { keysAt } from './own-writes.js';
import type { Holders, View } from './view.js';

/** A key of a unique index that a change takes or frees. */
export interface Claim {
  readonly guarded: GuardedKey;
  /** The documents of the write set that have the key once the change is made. */
  readonly takers: readonly Key[];
}

/** A change is refused because another document has its `_id`, or one of its unique keys. */
export interface Duplicate {
  readonly holder: Key;
  readonly error: CommandError;
  /** The unapplied commit that gave the holder its unique key, if one did. */
  readonly pending?: PendingIntent | undefined;
}

/** What the check reads of a write set. */
interface Sources {
  readonly view: View;
  readonly dependencies?: Dependencies | undefined;
  readonly intents: ReadonlyMap<string, Intent>;
  readonly ownWrites: ReadonlyMap<Namespace, OwnWrites>;
}

const UNREAD: Holders = { ids: [], rest: { from: '', to: '' } };

/**
 * Checks a change against every unique index of its collection, in one synchronous step that changes nothing.
 *
 * @param indexKeys The keys of the changed document in each index of the collection.
 */
export function claimUniqueKeys(
  sources: Sources,
  { collection, id, before, after }: Change,
  indexKeys: readonly (readonly Key[])[],
): Claim[] | Duplicate | NeedsHolders | NeedsVerdict {
  const claims: Claim[] = [];
  const unread: GuardedKey[] = [];
  for (const [place, index] of collection.indexes.entries()) {
    const { definition } = index;
    if (!definition.refusesDuplicates) continue;
    const freed = new Set(before && definition.keysIfFit(before));
    for (const key of (indexKeys[place] as Key[]).filter((kept) => !freed.delete(kept))) {
      const guarded = guardedKey(collection, index, key);
      const own = sources.intents.get(guarded.name);
      const pending = own ? undefined : sources.dependencies?.read(guarded);
      // An intent names the takers of its own commit, which are all the holders only if there cannot be several.
      if (pending && !hasOneHolderAtMost(index)) return { need: 'verdict', pending };
      const { ids, rest } = holdersOf(sources, guarded, own ?? pending?.intent, place);
      const holder = ids.find((other) => other !== id);
      if (holder === undefined) {
        if (rest) unread.push(guarded);
        claims.push({ guarded, takers: [id] });
      } else if (unread.length > 0) {
        // The error names the first key that is repeated, which may be one of these.
        return { need: 'holders', keys: unread };
      } else {
        return { holder, pending, error: duplicateKey(collection, definition, definition.keyValue(after as Doc, key)) };
      }
    }
    for (const key of freed) claims.push({ guarded: guardedKey(collection, index, key), takers: [] });
  }
  return unread.length > 0 ? { need: 'holders', keys: unread } : claims;
}

/** An index that is being built, or prepared to become unique, may have several holders of a key from before. */
const hasOneHolderAtMost = ({ definition, builder }: Index): boolean => definition.unique && !builder;

/** @param place The index's place among those of its collection. */
function holdersOf(
  { view, ownWrites }: Sources,
  guarded: GuardedKey,
  intent: Intent | undefined,
  place: number,
): Holders {
  const { collection, index, key } = guarded;
  if (intent && (intent.takers.length > 0 || hasOneHolderAtMost(index as Index))) {
    return { ids: intent.takers, rest: undefined };
  }
  const stored = view.holders(guarded) ?? UNREAD;
  if (!intent) return stored;
  // The write set has freed the key, but perhaps not from all who held it.
  const own = ownWrites.get(collection.namespace);
  const stillHolds = (id: Key) => {
    const changed = own?.get(id);
    return (changed && keysAt(changed, place)?.includes(key)) ?? true;
  };
  return { ...stored, ids: stored.ids.filter(stillHolds) };
}
