import { Doc } from '../../../base/bson/document.js';
import type { Key } from '../../../base/bson/key.js';
import { CommandError } from '../../../base/errors.js';
import type { Namespace } from '../../../base/namespace.js';
import type { Origin } from '../../../base/origin.js';
import type { ClusterTime } from '../../../base/time/cluster-time.js';
import { ID_INDEX } from '../../../query/indexes/definition.js';
import type { Commit, Define, Effect, Step } from '../../../storage/journal/record.js';
import { Collection, type Index } from '../../../storage/state/collection.js';
import { UNSTORED } from '../../../storage/store/tables/versioned-table.js';
import { duplicateKey } from '../../schema/storable.js';
import { type GuardedKey, guardedKey, type Intent } from '../intents.js';
import { bytesOf, type Change, toWrite, unaffectedIndexes } from './change.js';
import type { Dependencies } from './dependencies.js';
import { NewArrays } from './multikey.js';
import type { NeedsKeys, NeedsVerdict, Read } from './needs.js';
import { type OwnDocument, OwnWrites } from './own-writes.js';
import { type Claim, claimUniqueKeys, type Duplicate } from './unique-keys.js';
import { NOT_FETCHED, type Sighting, type View } from './view.js';

const NONE: readonly never[] = [];
/** What the objects around an index key, and around a guarded key, cost in memory. */
const ENTRY_OVERHEAD_BYTES = 64;
const INTENT_OVERHEAD_BYTES = 512;

/**
 * A commit in the making: changes on top of one view, which later changes see. A chunk of a plain write is one, and
 * so is a transaction. A change is checked and added in one synchronous step, and one that is refused leaves no trace.
 */
export class WriteSet {
  readonly effects: Effect[] = [];
  /** The latest intent on each key, by its name, in the order in which the keys were first written. */
  readonly intents = new Map<string, Intent>();
  /** The first intent on each key, in the same order. */
  readonly keys: Intent[] = [];
  readonly ownWrites = new Map<Namespace, OwnWrites>();
  /** The size of its documents, descriptions and images. */
  bytes = 0;
  /** The size of its documents' index keys, which the journal does not carry. */
  entryBytes = 0;
  readonly #versions = new Map<Namespace, ClusterTime>();
  #defined: Map<Namespace, Collection> | undefined;
  #newArrays: NewArrays | undefined;

  /** @param dependencies A transaction has none, since it reads its snapshot alone. */
  constructor(
    readonly view: View,
    readonly dependencies?: Dependencies,
  ) {}

  /** About how much memory it holds. */
  get heldBytes(): number {
    return this.bytes + this.entryBytes + INTENT_OVERHEAD_BYTES * this.keys.length;
  }

  collection(namespace: Namespace): Collection | undefined {
    return this.#defined?.get(namespace) ?? this.view.collection(namespace);
  }

  /** A bit for each field of the index that has held an array, here or before. */
  arrayFields(index: Index): number {
    return (this.#newArrays?.in(index) ?? 0) | this.view.arrayFields(index);
  }

  /** The version of a document that a change must start from. */
  document(guarded: GuardedKey, sighting?: Sighting): Doc | undefined | typeof NOT_FETCHED {
    const intent = this.intents.get(guarded.name) ?? this.dependencies?.read(guarded)?.intent;
    return intent ? intent.document : this.view.document(guarded, sighting);
  }

  /** Returns nothing if the change was added, and otherwise what stands in its way. */
  add(change: Change): Read | NeedsKeys | NeedsVerdict | Duplicate | undefined {
    const { collection, id, before, after } = change;
    const guarded = guardedKey(collection, undefined, id);
    const present = before ? undefined : this.document(guarded);
    if (present === NOT_FETCHED) return { need: 'documents', collection, ids: [id] };
    if (present) return { holder: id, error: duplicateKey(collection, ID_INDEX, Doc.from({ _id: after?.get('_id') })) };
    if (collection.indexes.length === 0) return void this.#record(change, guarded, NONE, NONE);

    const unaffected = unaffectedIndexes(change);
    const slow =
      after && collection.indexes.find((index) => !unaffected?.has(index) && index.definition.needsPreparing(after));
    if (slow) return { need: 'keys', work: slow.definition.prepare(after) };
    const entries = collection.indexes.map((index) =>
      after && !unaffected?.has(index) ? index.definition.keysOf(after) : undefined,
    );
    const indexKeys = entries.map((entry) => entry?.keys ?? NONE);
    const claims = claimUniqueKeys(this, change, indexKeys);
    if (!Array.isArray(claims)) return claims;
    for (const [place, index] of collection.indexes.entries()) {
      this.#noteArrays(collection, index, entries[place]?.arrayFields ?? 0);
    }
    const ownKeys = unaffected
      ? collection.indexes.map((index, place) =>
          unaffected.has(index) ? () => index.definition.keysIfFit(after as Doc) : (indexKeys[place] as Key[]),
        )
      : indexKeys;
    return void this.#record(change, guarded, ownKeys, claims);
  }

  /** For a transaction: creates a collection, or adds indexes to one that it created and has not written. */
  define(effect: Define): Collection {
    const { namespace, definition } = effect;
    if (this.ownWrites.has(namespace) || this.view.collection(namespace)) {
      throw new CommandError(
        'OperationNotSupportedInTransaction',
        `A transaction can only define a collection that it has created and not yet written, unlike ${namespace}`,
      );
    }
    const collection = Collection.unstored(namespace, definition);
    this.#defined ??= new Map();
    this.#defined.set(namespace, collection);
    this.#versions.set(namespace, UNSTORED);
    this.effects.push(effect);
    return collection;
  }

  toCommit(step: Step | undefined, origin: Origin): Commit {
    const effects = this.#newArrays ? [...this.effects, ...this.#newArrays.effects] : this.effects;
    return { versions: [...this.#versions], keys: this.keys.map(({ hash }) => hash), effects, step, origin };
  }

  #record(change: Change, guarded: GuardedKey, indexKeys: OwnDocument['indexKeys'], claims: readonly Claim[]): void {
    const { collection, id, after } = change;
    this.#intend(guarded, after, NONE);
    for (const claim of claims) {
      // A key that is freed has not been looked up, and its commit must come after any that is pending on it.
      this.dependencies?.read(claim.guarded);
      this.#intend(claim.guarded, undefined, claim.takers);
    }
    this.#ownWritesTo(collection).set({ id, document: after, indexKeys });
    const write = toWrite(change, this.view);
    this.effects.push(write);
    this.bytes += bytesOf(change, write);
    for (const keys of indexKeys) {
      if (typeof keys !== 'function') for (const key of keys) this.entryBytes += ENTRY_OVERHEAD_BYTES + key.length;
    }
  }

  #intend({ name, hash, collection, index, key }: GuardedKey, document: Doc | undefined, takers: readonly Key[]): void {
    const intent = { name, hash, collection, index, key, document, takers, place: this.effects.length };
    const { size } = this.intents;
    if (this.intents.set(name, intent).size > size) this.keys.push(intent);
  }

  #noteArrays({ namespace }: Collection, index: Index, fields: number): void {
    if ((fields & ~this.arrayFields(index)) === 0) return;
    this.#newArrays ??= new NewArrays();
    this.#newArrays.add(namespace, index, fields);
  }

  #ownWritesTo({ namespace, version }: Collection): OwnWrites {
    let own = this.ownWrites.get(namespace);
    if (!own) {
      own = new OwnWrites();
      this.ownWrites.set(namespace, own);
      this.#versions.set(namespace, version);
    }
    return own;
  }
}
