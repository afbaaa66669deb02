import { Doc } from '../../base/bson/document.js';
import { encodeKey, KEY_END, type Key, type Span } from '../../base/bson/key.js';
import type { Value } from '../../base/bson/value.js';
import { CommandError } from '../../base/errors.js';
import type { Namespace } from '../../base/namespace.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import type { Core } from '../../cluster/core.js';
import { ID_INDEX } from '../../query/indexes/definition.js';
import type { Updated } from '../../query/update/compile.js';
import { makePatch } from '../../storage/journal/patch.js';
import type { Commit, Define, Effect, KeyHash, Step, Write } from '../../storage/journal/record.js';
import type { Proposal } from '../../storage/journal/writer.js';
import { Collection, type Index } from '../../storage/state/collection.js';
import { type Scan, UNSTORED } from '../../storage/store/versioned-table.js';
import type { Matched, Reader, Where } from '../reads/reader.js';
import { Snapshot } from '../reads/snapshot.js';
import { checkId, duplicateKey } from '../schema/storable.js';
import { OwnWrites } from './own-writes.js';
import { hashSlot, type PendingSlot, type PendingSlots, Redo, type Slot, slotName } from './slot.js';

/** What a change costs in a record and an event, besides its documents. */
const CHANGE_OVERHEAD_BYTES = 128;

/** A key of a unique index that a change takes, or frees. */
interface Claim {
  readonly index: Index;
  readonly key: Key;
  readonly holder: Key | undefined;
  /** Whether the snapshot may have another holder. */
  readonly needsSearch?: boolean;
}

interface Change {
  readonly kind: Write['kind'];
  readonly id: Key;
  readonly before: Doc | undefined;
  readonly after: Doc | undefined;
  readonly updated: Updated | undefined;
  readonly indexKeys: readonly (readonly Key[])[];
  readonly claims: readonly Claim[];
}

/**
 * A commit in the making: a snapshot, with changes on top that later reads see. A chunk of a plain write is
 * one, and so is a transaction. A change that is refused leaves the draft as it was.
 */
export class Draft implements Reader {
  readonly effects: Effect[] = [];
  readonly slots = new Map<string, Slot>();
  bytes = 0;
  #snapshot: Snapshot;
  readonly #versions = new Map<Namespace, ClusterTime>();
  readonly #documents = new Map<Namespace, OwnWrites>();
  #defined: Map<Namespace, Collection> | undefined;
  #arrayFields: Map<Index, { readonly namespace: Namespace; readonly fields: number }> | undefined;
  /** Kept, because once applied a pending slot is neither pending nor in the snapshot. */
  #borrowed: Map<string, PendingSlot> | undefined;
  /** Fetched from other nodes along with an earlier document, by slot name. */
  #fetchedAhead: Map<string, Doc | undefined> | undefined;
  /** The keys that are likely to be wanted next, which saves asking another node for each. */
  upcoming: (() => readonly Key[]) | undefined;
  /** Told of each slot when it is first written. */
  onSlot: ((slot: Slot) => void) | undefined;

  /** @param pending Given, the draft builds on this node's unapplied commits. */
  constructor(
    private readonly core: Core,
    time: ClusterTime,
    private readonly pending?: PendingSlots,
  ) {
    this.#snapshot = new Snapshot(core, time);
  }

  get time(): ClusterTime {
    return this.#snapshot.time;
  }

  /** The unapplied commits that it has read from, each with the keys read. */
  get bases(): Map<Proposal, KeyHash[]> | undefined {
    if (!this.#borrowed) return undefined;
    const bases = new Map<Proposal, KeyHash[]>();
    for (const { proposal, slot } of this.#borrowed.values()) {
      if (!bases.get(proposal)?.push(slot.hash)) bases.set(proposal, [slot.hash]);
    }
    return bases;
  }

  /** Whether another draft of this node has proposed one of its slots since it read them. */
  get isOvertaken(): boolean {
    for (const { name, hash } of this.slots.values()) {
      const pending = this.pending?.get(hash);
      if (pending?.slot.name === name && pending !== this.#borrowed?.get(name)) return true;
    }
    return false;
  }

  toCommit(step: Step | undefined): Commit {
    const keys: KeyHash[] = [];
    for (const { hash } of this.slots.values()) keys.push(hash);
    const effects = this.#arrayFields ? [...this.effects, ...this.#newArrays()] : this.effects;
    return { versions: [...this.#versions], keys, effects, step };
  }

  /** After a long search, moves a plain write's draft that holds nothing yet up to the present. */
  catchUp(collection: Collection): boolean {
    const { replica, state } = this.core;
    if (!this.pending || this.effects.length > 0 || this.#borrowed || this.time === replica.time) return false;
    if (state.catalog.get(collection.namespace) !== collection) throw new Redo();
    this.#snapshot = new Snapshot(this.core, replica.time);
    this.#fetchedAhead = undefined;
    return true;
  }

  collection(namespace: Namespace): Collection | undefined {
    return this.#defined?.get(namespace) ?? this.#snapshot.collection(namespace);
  }

  arrayFields(index: Index): number {
    return (this.#arrayFields?.get(index)?.fields ?? 0) | this.#snapshot.arrayFields(index);
  }

  holdsMoreThan(count: number, collection: Collection, index: Index | undefined, span: Span): Promise<boolean> {
    return this.#snapshot.holdsMoreThan(count, collection, index, span);
  }

  async fetch(collection: Collection, ids: readonly Key[]): Promise<(Doc | undefined)[]> {
    const own = this.#documents.get(collection.namespace);
    const stored = await this.#snapshot.fetch(collection, ids);
    return stored.map((document, at) => (own?.get(ids[at] as Key) ?? { document }).document);
  }

  async scan(collection: Collection, index: Index | undefined, scan: Scan, where?: Where): Promise<Matched> {
    const stored = await this.#snapshot.scan(collection, index, scan, where);
    const own = this.#documents.get(collection.namespace);
    return own ? own.overlay(index ? collection.indexes.indexOf(index) : -1, scan, stored) : stored;
  }

  /** The version of a document that a change must start from. `stored` saves reading it again. */
  latest(collection: Collection, id: Key, stored?: Doc): Doc | undefined | Promise<Doc | undefined> {
    const slot = this.#lookUp(slotName(collection, undefined, id));
    if (slot) return slot.value as Doc | undefined;
    if (stored) return stored;
    if (!this.core.replica.store.holdings.has(collection.space, id)) return this.#fetchAhead(collection, id);
    return this.#snapshot.get(collection, id);
  }

  /** For a transaction: creates a collection, or adds indexes to one that it created and has not written. */
  define(effect: Define): Collection {
    const { namespace, definition } = effect;
    if (this.#documents.has(namespace) || this.#snapshot.collection(namespace)) {
      throw new CommandError(
        'OperationNotSupportedInTransaction',
        `A transaction can only define a collection that it has created and not yet written, unlike ${namespace}`,
      );
    }
    const indexes = definition.indexes.map((index) => ({ ...index, space: UNSTORED }));
    const collection = new Collection(namespace, { ...definition, indexes, space: UNSTORED, version: UNSTORED });
    this.#defined ??= new Map();
    this.#defined.set(namespace, collection);
    this.#versions.set(namespace, UNSTORED);
    this.effects.push(effect);
    return collection;
  }

  /** Like an update, it gives a promise only if it must wait for something. */
  insert(collection: Collection, document: Doc): Promise<void> | undefined {
    const id = document.get('_id') as Value;
    checkId(id);
    const key = encodeKey(id);
    const insertUnless = (present: Doc | undefined) => {
      if (!present) return this.#change(collection, 'insert', key, undefined, document);
      const error = duplicateKey(collection, ID_INDEX, Doc.from({ _id: id }));
      throw this.#duplicate(slotName(collection, undefined, key), error);
    };
    const present = this.latest(collection, key);
    return present instanceof Promise ? present.then(insertUnless) : insertUnless(present);
  }

  update(collection: Collection, id: Key, before: Doc, updated: Updated): Promise<void> | undefined {
    return this.#change(collection, updated.description ? 'update' : 'replace', id, before, updated.after, updated);
  }

  /** It takes no key, so there is nothing to wait for. */
  delete(collection: Collection, id: Key, before: Doc): void {
    void this.#change(collection, 'delete', id, before, undefined);
  }

  async #fetchAhead(collection: Collection, id: Key): Promise<Doc | undefined> {
    const nameOf = (key: Key) => slotName(collection, undefined, key);
    if (!this.#fetchedAhead?.has(nameOf(id))) {
      const ids = [id, ...(this.upcoming?.() ?? [])];
      const documents = await this.#snapshot.fetch(collection, ids);
      this.#fetchedAhead = new Map(documents.map((document, at) => [nameOf(ids[at] as Key), document]));
    }
    return this.#fetchedAhead.get(nameOf(id));
  }

  /** Gives a promise only if a unique index must be searched first. */
  #change(
    collection: Collection,
    kind: Write['kind'],
    id: Key,
    before?: Doc,
    after?: Doc,
    updated?: Updated,
  ): Promise<void> | undefined {
    const indexKeys = collection.indexes.map((index) => this.#keysOf(collection, index, after));
    let claims: readonly Claim[] = [];
    for (const [place, index] of collection.indexes.entries()) {
      if (!index.definition.refusesDuplicates) continue;
      claims = claims.concat(this.#claimKeys(collection, index, id, before, after, indexKeys[place] as Key[]));
    }
    const change = { kind, id, before, after, updated, indexKeys, claims };
    if (!claims.some(({ needsSearch }) => needsSearch)) return void this.#record(collection, change);
    return this.#checkUnclaimed(collection, change).then(() => this.#record(collection, change));
  }

  #record(collection: Collection, { kind, id, before, after, updated, indexKeys, claims }: Change): void {
    const { namespace } = collection;
    this.#put(collection, undefined, id, after);
    for (const { index, key, holder } of claims) this.#put(collection, index, key, holder);

    const own = this.#documents.get(namespace) ?? this.#beginWriting(collection);
    own.set({ id, document: after, indexKeys });
    const patch = kind === 'update' ? makePatch(before as Doc, after as Doc) : undefined;
    const write: Write = {
      kind,
      namespace,
      key: id,
      document: after && !patch ? after : Doc.from({ _id: before?.get('_id') }),
      patch,
      grownBytes: (after?.byteLength ?? 0) - (before?.byteLength ?? 0),
      description: updated?.description,
      disambiguatedPaths: updated?.disambiguatedPaths,
      // An image goes to the nodes that keep history, which may not have the document.
      before: collection.keepsImages ? before : undefined,
    };
    this.effects.push(write);
    this.bytes += CHANGE_OVERHEAD_BYTES + id.length + (after ?? write.document).byteLength;
    this.bytes += (write.description?.byteLength ?? 0) + (write.before?.byteLength ?? 0);
  }

  #beginWriting({ namespace, version }: Collection): OwnWrites {
    const own = new OwnWrites();
    this.#documents.set(namespace, own);
    this.#versions.set(namespace, version);
    return own;
  }

  #keysOf({ namespace }: Collection, index: Index, document: Doc | undefined): readonly Key[] {
    if (!document) return [];
    const { keys, arrayFields } = index.definition.keysOf(document);
    if (arrayFields & ~this.arrayFields(index)) {
      this.#arrayFields ??= new Map();
      this.#arrayFields.set(index, { namespace, fields: this.arrayFields(index) | arrayFields });
    }
    return keys;
  }

  /** A change that was refused may have told of a collection that the commit does not name. */
  #newArrays(): Effect[] {
    return [...(this.#arrayFields ?? [])]
      .filter(([, { namespace }]) => this.#versions.has(namespace))
      .map(([{ definition }, arrays]) => ({ kind: 'holdsArrays', index: definition.name, ...arrays }));
  }

  /** The keys of a unique index that a document takes and frees. Throws if another document holds one. */
  #claimKeys(
    collection: Collection,
    index: Index,
    id: Key,
    before: Doc | undefined,
    after: Doc | undefined,
    keys: readonly Key[],
  ): Claim[] {
    const freed = new Set(this.#keysOf(collection, index, before));
    const taken = keys
      .filter((key) => !freed.delete(key))
      .map((key) => {
        const slot = this.#lookUp(slotName(collection, index, key));
        if (slot?.value !== undefined) throw this.#duplicateOf(collection, index, key, after as Doc);
        // An index that is only being built or prepared may have several holders of a key, so freeing one proves nothing.
        return {
          index,
          key,
          holder: id,
          needsSearch: !slot || !index.definition.unique || index.builder !== undefined,
        };
      });
    // Looked up too, or a pending commit that took the key would seem to have overtaken this draft.
    for (const key of freed) this.#lookUp(slotName(collection, index, key));
    return [...taken, ...[...freed].map((key) => ({ index, key, holder: undefined }))];
  }

  async #checkUnclaimed(collection: Collection, { claims, after }: Change): Promise<void> {
    for (const { index, key } of claims.filter(({ needsSearch }) => needsSearch)) {
      for (let span: Span | undefined = { from: key, to: key + KEY_END }; span; ) {
        const { rows, rest } = await this.#snapshot.scanEntries(collection, index, {
          span,
          reverse: false,
          rowsMax: 2,
        });
        for (const { value: holder } of rows) {
          if (await this.#stillHolds(collection, index, key, holder))
            throw this.#duplicateOf(collection, index, key, after as Doc);
        }
        span = rest;
      }
    }
  }

  async #stillHolds(collection: Collection, index: Index, key: Key, holder: Key): Promise<boolean> {
    if (!this.#lookUp(slotName(collection, index, key))) return true;
    const document = await this.latest(collection, holder);
    return document !== undefined && index.definition.keysOf(document).keys.includes(key);
  }

  #duplicateOf(collection: Collection, index: Index, key: Key, document: Doc): CommandError | Redo {
    const error = duplicateKey(collection, index.definition, index.definition.keyValue(document, key));
    return this.#duplicate(slotName(collection, index, key), error);
  }

  /** A duplicate of an unapplied commit is not one yet. Once it is, an upsert finds the document instead. */
  #duplicate(name: string, error: CommandError): CommandError | Redo {
    const borrowed = this.slots.has(name) ? undefined : this.#borrowed?.get(name);
    return borrowed ? new Redo(borrowed.proposal.promise) : error;
  }

  #lookUp(name: string): Slot | undefined {
    const known = this.slots.get(name) ?? this.#borrowed?.get(name)?.slot;
    if (known || !this.pending) return known;
    const pending = this.pending.get(hashSlot(name));
    if (pending?.slot.name !== name) return undefined;
    this.#borrowed = (this.#borrowed ?? new Map<string, PendingSlot>()).set(name, pending);
    return pending.slot;
  }

  #put(collection: Collection, index: Index | undefined, key: Key, value: Slot['value']): void {
    const name = slotName(collection, index, key);
    const slot = { name, hash: hashSlot(name), collection, index, key, value };
    if (this.onSlot && !this.slots.has(name)) this.onSlot(slot);
    this.slots.set(name, slot);
  }
}
