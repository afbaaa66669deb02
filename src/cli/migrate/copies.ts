import { Failure } from '../failure.js';
import { namespaceOf } from '../input/namespace.js';
import { type Listing, listCollections, listScope } from '../mirror/catalog.js';
import type { Target } from '../mirror/target.js';
import { Copy, type Ends } from './copy.js';
import { differingOptions } from './definitions.js';
import { type Entry, keyOf } from './ledger.js';
import { pauseDeletes, syncDefinition } from './schema-sync.js';

const isSameView = (a: Listing, b: Listing): boolean =>
  a.type === 'view' && b.type === 'view' && differingOptions(a.options, b.options).length === 0;

/** Whether the target's collection or view of the same name can be replaced without losing anything. */
export async function mayGiveWay({ client }: Target, occupant: Listing, wanted: Listing): Promise<boolean> {
  if (occupant.type === 'view') return isSameView(occupant, wanted);
  const documents = client.db(occupant.database).collection(occupant.collection);
  return (await documents.findOne({}, { projection: { _id: 1 } })) === null;
}

export const describeOccupant = ({ type }: Listing): string =>
  `The target already has ${type === 'view' ? 'another view' : 'documents'} under this name.`;

/**
 * The copies of all that the source has.
 *
 * Changes of schema are not replayed, since the copy reads a source that is already ahead of them. They only prompt a
 * new look at the source's catalog, and the target is made to match what is found. Collections are matched by UUID, so
 * this comes out right after any sequence of drops and renames, and can be interrupted and begun again at any point.
 */
export class Copies {
  readonly #copies = new Map<string, Copy>();

  private constructor(
    private readonly ends: Ends,
    private readonly entries: Map<string, Entry>,
  ) {}

  static async load(ends: Ends): Promise<Copies> {
    return new Copies(ends, new Map((await ends.ledger.entries()).map((entry) => [entry.key, entry])));
  }

  get all(): Copy[] {
    return [...this.#copies.values()];
  }

  /** Undefined for a collection that has been dropped, or is not being migrated. */
  get(uuid: string | undefined): Copy | undefined {
    return this.#copies.get(uuid ?? '');
  }

  /**
   * Makes the target's catalog match the source's.
   *
   * @param changed The keys of those whose options or indexes may have changed. One that is met first is also checked.
   * @param gapped The keys of those that have been out of the stream's sight, and so must be copied again.
   */
  async reconcile(changed: ReadonlySet<string | undefined>, gapped: ReadonlySet<string | undefined>): Promise<void> {
    const wanted = new Map((await this.ends.source.collections()).map((listing) => [keyOf(listing), listing]));
    const inTarget = await this.#listTarget();
    for (const entry of this.entries.values()) {
      const [listing, copied] = [wanted.get(entry.key), inTarget.get(entry.targetKey)];
      const isGood = listing && copied && (listing.uuid ? !gapped.has(entry.key) : isSameView(listing, copied));
      if (!isGood) await this.#discard(entry, copied);
    }
    await this.#rename(wanted, inTarget);
    for (const [key, listing] of wanted) {
      const known = this.entries.get(key);
      const copied = known ? (inTarget.get(known.targetKey) as Listing) : await this.#create(listing);
      const isUnchecked = changed.has(key) || !this.#copies.has(key);
      const copy = this.#copies.get(key) ?? new Copy(this.ends, this.entries.get(key) as Entry, listing);
      copy.listing = listing;
      this.#copies.set(key, copy);
      if (isUnchecked && listing.uuid) await syncDefinition(this.ends, copy, copied);
    }
  }

  /** Drops every copy from the target. */
  async discardAll(): Promise<void> {
    const inTarget = await this.#listTarget();
    for (const entry of this.entries.values()) await this.#discard(entry, inTarget.get(entry.targetKey));
  }

  /** The copies whose TTL indexes and caps delete nothing for now. */
  async paused(): Promise<Listing[]> {
    const inTarget = await this.#listTarget();
    const copied = [...this.entries.values()].flatMap(({ targetKey }) => inTarget.get(targetKey) ?? []);
    return copied.filter(({ pausesDeletes }) => pausesDeletes);
  }

  async resumeDeletes(): Promise<void> {
    for (const listing of await this.paused()) await pauseDeletes(this.ends.target, listing, false);
  }

  async #listTarget(): Promise<Map<string, Listing>> {
    const listings = await listScope(this.ends.target.client, this.ends.source.scope);
    return new Map(listings.map((listing) => [keyOf(listing), listing]));
  }

  async #discard(entry: Entry, copied: Listing | undefined): Promise<void> {
    if (copied) await this.ends.target.drop(copied);
    await this.ends.ledger.forget(entry);
    this.entries.delete(entry.key);
    this.#copies.delete(entry.key);
  }

  /** A copy that has the name which another needs steps aside first, so collections can exchange their names. */
  async #rename(wanted: Map<string, Listing>, inTarget: Map<string, Listing>): Promise<void> {
    const { target } = this.ends;
    const moves = [...this.entries.values()]
      .map(({ key, targetKey }) => ({ from: inTarget.get(targetKey) as Listing, to: wanted.get(key) as Listing }))
      .filter(({ from, to }) => namespaceOf(from) !== namespaceOf(to));
    const needed = new Set(moves.map(({ to }) => namespaceOf(to)));
    for (const move of moves.filter(({ from }) => needed.has(namespaceOf(from)))) {
      const aside = { ...move.from, collection: `tmp.renaming.${move.from.uuid}` };
      await target.rename(move.from, aside, false);
      move.from = aside;
    }
    for (const { from, to } of moves) {
      await this.#makeRoomFor(to);
      await target.rename(from, to, false);
    }
  }

  /** A crash before the entry is saved leaves an empty collection, which gives way the next time. */
  async #create(listing: Listing): Promise<Listing> {
    const { target, ledger } = this.ends;
    await this.#makeRoomFor(listing);
    await target.create(listing, listing.options);
    const copied = (await listCollections(target.client, listing.database, listing.collection))[0] as Listing;
    const entry = { key: keyOf(listing), targetKey: keyOf(copied), copiedDocuments: 0, isCopied: !listing.uuid };
    await ledger.saveEntry(entry);
    this.entries.set(entry.key, entry);
    return copied;
  }

  async #makeRoomFor(listing: Listing): Promise<void> {
    const { target } = this.ends;
    const [occupant] = await listCollections(target.client, listing.database, listing.collection);
    if (!occupant) return;
    if (await mayGiveWay(target, occupant, listing)) return target.drop(occupant);
    const hint = 'Drop or rename it there, and run the same command again.';
    throw new Failure('failed', `Cannot migrate ${namespaceOf(listing)}. ${describeOccupant(occupant)}`, hint);
  }
}
