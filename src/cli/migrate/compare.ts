import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { MongoClient } from 'mongodb';
import { copyOf } from '../../engine/base/bson/layout.js';
import { findByIds, readBatches } from '../client/raw-reads.js';
import { asDocument, byId, fieldsOf, identityOf, idOf, type RawValue } from '../ejson/raw.js';
import { namespaceOf, type Scope } from '../input/namespace.js';
import { indexNameOf, isCapped, type Listing, listIndexes, listScope } from '../mirror/catalog.js';
import { differingOptions } from './definitions.js';
import { isUsersOwn } from './source.js';

/** A document that differs is looked at again this much later, when a running migration has had time to bring it over. */
const SECOND_LOOK_MS = 1000;
const SUSPECTS_MAX = 50_000;
const SUSPECT_BYTES_MAX = 16 * 1024 * 1024;

const ONLY_IDS = { projection: { _id: 1 } };

export interface Difference {
  readonly namespace: string;
  readonly kind: 'collection' | 'option' | 'index' | 'document';
  /** The name of the option or the index, or the `_id` of the document. */
  readonly subject?: string | RawValue;
  readonly detail: string;
}

type DocumentDifference = { readonly id: RawValue; readonly detail: string };

const MISSING = 'missing from the target';
const EXTRA = 'only in the target';

/** Finds all that differs between two servers, while it holds no more than a few batches of documents. */
export class Comparison {
  /** How many of the source's have been compared. */
  collections = 0;
  documents = 0;

  constructor(
    private readonly source: MongoClient,
    private readonly target: MongoClient,
    private readonly onProgress: (namespace: string) => void,
  ) {}

  async *differences(scope: Scope): AsyncGenerator<Difference> {
    const list = async (client: MongoClient) => (await listScope(client, scope)).filter(isUsersOwn);
    for (const [namespace, ours, theirs] of paired(await list(this.source), await list(this.target), namespaceOf)) {
      if (ours) this.collections++;
      if (!ours || !theirs) yield { namespace, kind: 'collection', detail: ours ? MISSING : EXTRA };
      else yield* this.#ofCollection(ours, theirs);
    }
  }

  async *#ofCollection(ours: Listing, theirs: Listing): AsyncGenerator<Difference> {
    const namespace = namespaceOf(ours);
    for (const { name, ...values } of differingOptions(ours.options, theirs.options)) {
      yield { namespace, kind: 'option', subject: name, detail: describeValues(values) };
    }
    if (!ours.uuid || !theirs.uuid) return;
    const [ourIndexes, theirIndexes] = [await listIndexes(this.source, ours), await listIndexes(this.target, theirs)];
    for (const [subject, our, their] of paired(ourIndexes, theirIndexes, indexNameOf)) {
      const detail = our && their ? describeIndexDifference(our, their) : our ? MISSING : EXTRA;
      if (detail) yield { namespace, kind: 'index', subject, detail };
    }
    let isEqual = true;
    for await (const { id, detail } of this.#ofDocuments(ours)) {
      isEqual = false;
      yield { namespace, kind: 'document', subject: id, detail };
    }
    if (isEqual && isCapped(ours) && (await orderOf(this.source, ours)) !== (await orderOf(this.target, ours))) {
      yield { namespace, kind: 'collection', detail: 'its documents were inserted in another order' };
    }
  }

  /** Each side's documents are looked up in the other by `_id`, so it does not matter how either orders them. */
  async *#ofDocuments(listing: Listing): AsyncGenerator<DocumentDifference> {
    const { database, collection } = listing;
    const [ours, theirs] = [this.source.db(database), this.target.db(database)];
    let sharedCount = 0;

    const unlikeInTarget = async (batch: Buffer[], isFirstLook: boolean) => {
      const [unmatched, found] = [byId(batch), [] as DocumentDifference[]];
      for await (const copies of findByIds(theirs, collection, batch.map(idOf))) {
        for (const copy of copies) {
          const id = idOf(copy);
          const original = take(unmatched, identityOf(id));
          if (original && !original.equals(copy)) found.push({ id, detail: describeDocuments(original, copy) });
        }
      }
      if (isFirstLook) {
        sharedCount += batch.length - unmatched.size;
        this.documents += batch.length;
      }
      this.onProgress(namespaceOf(listing));
      return found.concat([...unmatched.values()].map((document) => ({ id: idOf(document), detail: MISSING })));
    };
    const absentFromSource = async (batch: Buffer[]) => {
      const unmatched = byId(batch);
      for await (const originals of findByIds(ours, collection, batch.map(idOf), ONLY_IDS)) {
        for (const original of originals) unmatched.delete(identityOf(idOf(original)));
      }
      return [...unmatched.values()].map((document) => ({ id: idOf(document), detail: EXTRA }));
    };

    yield* lookTwice(
      readBatches(ours, { find: collection }),
      (ids) => findByIds(ours, collection, ids),
      unlikeInTarget,
    );
    if ((await theirs.collection(collection).countDocuments()) === sharedCount) return;
    const theirIds = readBatches(theirs, { find: collection, ...ONLY_IDS });
    yield* lookTwice(theirIds, (ids) => findByIds(theirs, collection, ids, ONLY_IDS), absentFromSource);
  }
}

/** Judges each batch, and reports what is still found when the documents at fault are fetched and judged again. */
async function* lookTwice(
  batches: AsyncIterable<Buffer[]>,
  fetch: (ids: RawValue[]) => AsyncIterable<Buffer[]>,
  judge: (batch: Buffer[], isFirstLook: boolean) => Promise<DocumentDifference[]>,
): AsyncGenerator<DocumentDifference> {
  const suspects: RawValue[] = [];
  let suspectBytes = 0;
  async function* confirm(): AsyncGenerator<DocumentDifference> {
    await sleep(SECOND_LOOK_MS);
    suspectBytes = 0;
    for await (const batch of fetch(suspects.splice(0))) yield* await judge(batch, false);
  }
  for await (const batch of batches) {
    for (const { id } of await judge(batch, true)) {
      // A view of the batch would keep all of it in memory.
      suspects.push({ type: id.type, bytes: copyOf(id.bytes) });
      suspectBytes += id.bytes.length;
    }
    if (suspects.length >= SUSPECTS_MAX || suspectBytes >= SUSPECT_BYTES_MAX) yield* confirm();
  }
  if (suspects.length > 0) yield* confirm();
}

function take<Value>(map: Map<string, Value>, key: string): Value | undefined {
  const value = map.get(key);
  map.delete(key);
  return value;
}

/** Each name that either list has, in order, with its item in each. */
function paired<Item>(
  ours: readonly Item[],
  theirs: readonly Item[],
  nameOf: (item: Item) => string,
): [string, Item | undefined, Item | undefined][] {
  const byName = (items: readonly Item[]) => new Map(items.map((item) => [nameOf(item), item]));
  const [our, their] = [byName(ours), byName(theirs)];
  return [...new Set([...our.keys(), ...their.keys()])].sort().map((name) => [name, our.get(name), their.get(name)]);
}

/** A digest of the order of a capped collection. */
async function orderOf(client: MongoClient, { database, collection }: Listing): Promise<string> {
  const hash = createHash('sha256');
  for await (const batch of readBatches(client.db(database), { find: collection, ...ONLY_IDS })) {
    for (const document of batch) hash.update(document);
  }
  return hash.digest('hex');
}

const describeValues = ({ source, target }: { source: string | undefined; target: string | undefined }): string =>
  `${source ?? 'unset'} in the source, ${target ?? 'unset'} in the target`;

const describeIndexDifference = (ours: RawValue, theirs: RawValue): string =>
  differingOptions(ours, theirs)
    .map(({ name, ...values }) => `${name} is ${describeValues(values)}`)
    .join('; ');

function describeDocuments(original: Buffer, copy: Buffer): string {
  const fields = paired(fieldsOf(asDocument(original)), fieldsOf(asDocument(copy)), ({ name }) => name);
  const unequal = fields.find(([, our, their]) => !our || !their || !our.element.equals(their.element));
  return unequal ? `differs in the field ${unequal[0]}` : 'has its fields in another order';
}
