import { type Document, type MongoClient, type Timestamp, UUID } from 'mongodb';
import { Admin } from '../admin/admin.js';
import { clusterIdOf } from '../admin/identity.js';
import { findByIds, readBatches } from '../client/raw-reads.js';
import { fieldOf, type RawValue } from '../ejson/raw.js';
import { toDriverId } from '../ejson/values.js';
import { namespaceOf, type Scope } from '../input/namespace.js';
import { isCapped, type Listing, listIndexes, listScope } from '../mirror/catalog.js';

/** Whether a collection is the user's, and not one that a server keeps for itself or is filling for `$out`. */
export const isUsersOwn = ({ collection, options }: Listing): boolean =>
  !/^(system\.|tmp\.agg_out\.)/.test(collection) && !fieldOf(options, 'temp');

/** The MongoDB or Tesela that is being moved from. Nothing here writes, or needs more than the role `read`. */
export class Source {
  /** Reads show at least what was committed by this time, so they are never older than an event that has been seen. */
  readsAfter: Timestamp | undefined;

  private constructor(
    readonly client: MongoClient,
    readonly scope: Scope,
    /** Of a Tesela. */
    readonly clusterId: string | undefined,
    private readonly hello: Document,
  ) {}

  static async of(client: MongoClient, scope: Scope): Promise<Source> {
    return new Source(client, scope, await clusterIdOf(client, scope), await client.db('admin').command({ hello: 1 }));
  }

  /** What this source is known by. It is still the same one while it keeps any of these. */
  get names(): string[] {
    if (this.clusterId) return [this.clusterId];
    const { setName, hosts } = this.hello;
    return setName ? hosts.map((host: string) => `${setName}/${host}`) : this.client.options.hosts.map(String);
  }

  get isRouter(): boolean {
    return this.hello.msg === 'isdbgrid';
  }

  get hasChangeStreams(): boolean {
    return this.isRouter || this.hello.setName !== undefined;
  }

  get wireVersion(): number {
    return this.hello.maxWireVersion;
  }

  /** The cluster time of the last write that it has acknowledged, or a later one. */
  async now(): Promise<Timestamp> {
    const admin = new Admin(this.client);
    if (!this.clusterId) return (await admin.run({ ping: 1 })).operationTime;
    return (await admin.history(namespaceOf(this.scope))).newestTime;
  }

  async collections(): Promise<Listing[]> {
    return (await listScope(this.client, this.scope)).filter(isUsersOwn);
  }

  indexes(listing: Listing): Promise<RawValue[]> {
    return listIndexes(this.client, listing);
  }

  /** From the collection's statistics, so it is quick and may be a little off. */
  count({ database, collection }: Listing): Promise<number> {
    return this.client.db(database).collection(collection).estimatedDocumentCount();
  }

  /** A capped collection in the order of insertion, and any other in the order of `_id`, from after one if it is given. */
  scan(listing: Listing, after?: RawValue): AsyncGenerator<Buffer[]> {
    const find = { find: listing.collection, ...this.#guards(listing) };
    if (isCapped(listing)) return readBatches(this.client.db(listing.database), find);
    return readBatches(this.client.db(listing.database), {
      ...find,
      // A plain `$gt` matches values of one type only, and would skip the `_id`s of every later type.
      filter: after && { $expr: { $gt: ['$_id', { $literal: toDriverId(after) }] } },
      sort: { _id: 1 },
      // MongoDB keeps `_id`s in the order of their collection's collation, and Tesela in that of their bytes.
      collation: this.clusterId ? { locale: 'simple' } : undefined,
    });
  }

  fetch(listing: Listing, ids: readonly RawValue[]): AsyncGenerator<Buffer[]> {
    return findByIds(this.client.db(listing.database), listing.collection, ids, this.#guards(listing));
  }

  /** Make a read fail if its name has passed to another collection, and show nothing that a failover could take back. */
  #guards({ uuid }: Listing): Document {
    const readConcern = this.hasChangeStreams ? { level: 'majority', afterClusterTime: this.readsAfter } : undefined;
    return { collectionUUID: uuid && new UUID(uuid), readConcern };
  }
}
