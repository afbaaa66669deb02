import { randomInt } from 'node:crypto';
import { Binary, type Collection, type Db, type Document, Long, type MongoClient, ObjectId } from 'mongodb';
import { eventually } from '../harness/waiting.js';

// Requests that could each hold a node's thread for long. A load prepares its data, and returns the work that counts.

export interface Scene {
  client: MongoClient;
  db: Db;
  items: Collection;
  scaled(count: number): number;
}

export interface StallLoad {
  name: string;
  label: string;
  /** What it needs besides one node. Its client is connected to the last of the nodes. */
  cluster?: 'of one' | 'with a gateway';
  prepare(scene: Scene): Promise<() => Promise<unknown>>;
}

export const times = <T>(count: number, make: (at: number) => T): T[] =>
  Array.from({ length: count }, (_, at) => make(at));
export const numbers = (count: number) => times(count, (at) => at);
export const anyNumber = () => randomInt(1e9);

export async function fill(items: Collection, count: number, make: (at: number) => Document): Promise<void> {
  for (let from = 0; from < count; from += 10_000) {
    await items.insertMany(times(Math.min(10_000, count - from), (at) => make(from + at)));
  }
}

const deletingAll = (name: string, label: string, keys: Document[], make: () => Document): StallLoad => ({
  name,
  label,
  async prepare({ items, scaled }) {
    await items.createIndexes(keys.map((key) => ({ key })));
    return async () => {
      await fill(items, scaled(1000), make);
      await items.deleteMany({});
    };
  },
});

async function inTransaction({ client }: Scene, work: (options: Document) => Promise<unknown>) {
  const session = client.startSession();
  session.startTransaction();
  await work({ session });
  return session;
}

export const STALL_LOADS: readonly StallLoad[] = [
  {
    name: 'collation',
    label: 'indexing and deleting 10,000 accented titles under a collation',
    async prepare({ items, scaled }) {
      await fill(items, scaled(10_000), (at) => ({
        title: `Crème brûlée no. ${at}, ${'as served in spring '.repeat(4)}`,
      }));
      return async () => {
        await items.createIndex({ title: 1 }, { collation: { locale: 'fr', strength: 2 } });
        await items.deleteMany({});
      };
    },
  },
  deletingAll(
    'indexes',
    'inserting and deleting 1,000 documents with 63 indexes',
    times(63, (at) => ({ [`field${at}`]: 1 })),
    () => Object.fromEntries(times(63, (at) => [`field${at}`, anyNumber()])),
  ),
  deletingAll('tags', 'inserting and deleting 1,000 documents with 300 indexed tags', [{ tags: 1 }], () => ({
    tags: times(300, anyNumber),
  })),
  {
    name: 'commit',
    label: 'a transaction of 100,000 inserts with three indexes',
    async prepare(scene) {
      const { items, scaled } = scene;
      await items.createIndexes(['a', 'b', 'c'].map((name) => ({ key: { [name]: 1 } })));
      const documents = times(scaled(100_000), () => ({ a: anyNumber(), b: anyNumber(), c: anyNumber() }));
      return async () =>
        (await inTransaction(scene, (options) => items.insertMany(documents, options))).commitTransaction();
    },
  },
  {
    name: 'cluster-commit',
    label: 'a 100 KB insert, in a cluster, while 50 MB commit',
    cluster: 'of one',
    async prepare(scene) {
      const { db, items, scaled } = scene;
      const blob = () => ({ blob: new Binary(Buffer.alloc(100_000, 1)) });
      await db.createCollection('others');
      const session = await inTransaction(scene, (options) => items.insertMany(times(scaled(500), blob), options));
      return async () => {
        let isCommitted = false;
        const committing = session.commitTransaction().finally(() => {
          isCommitted = true;
        });
        while (!isCommitted) await db.collection('others').insertOne(blob());
        await committing;
      };
    },
  },
  {
    name: 'range-streams',
    label: '1,000 inserts, of which the last wakes 2,000 streams with range filters',
    async prepare({ client, db, items, scaled }) {
      await items.insertOne({});
      const waits: Promise<Document>[] = [];
      while (waits.length < scaled(2000)) {
        const session = client.startSession();
        const pipeline = [{ $changeStream: {} }, { $match: { 'fullDocument.price': { $gt: 100 + waits.length } } }];
        const { cursor } = await db.command({ aggregate: items.collectionName, cursor: {}, pipeline }, { session });
        const getMore = { getMore: Long.fromValue(cursor.id), collection: items.collectionName, maxTimeMS: 600_000 };
        waits.push(db.command(getMore, { session }));
      }
      await eventually(async () => {
        const { streams } = await client.db('admin').command({ teselaStreams: 1 });
        if (streams.some(({ state }: Document) => state !== 'waiting')) throw new Error('a stream is not waiting');
      });
      return () => Promise.all([items.insertMany(times(1000, (at) => ({ price: at < 999 ? 1 : 1e9 }))), ...waits]);
    },
  },
  {
    name: 'long-lists',
    label: '30 open cursors, each with a list of 100,000 ObjectIds',
    async prepare({ items, scaled }) {
      const $in = times(scaled(100_000), () => new ObjectId(Buffer.from(times(12, () => randomInt(256)))));
      await items.insertMany($in.slice(0, 1000).map((_id) => ({ _id })));
      return async () => {
        for (let count = 0; count < 30; count++) await items.find({ _id: { $in } }).next();
      };
    },
  },
  {
    name: 'remote-list',
    label: 'a list of 100,000 ids through a node that holds no data',
    cluster: 'with a gateway',
    async prepare({ items, scaled }) {
      await fill(items, scaled(10_000), (at) => ({ _id: 10 * at }));
      const filter: Document = { _id: { $in: numbers(scaled(100_000)) } };
      return () => items.find(filter).toArray();
    },
  },
  {
    name: 'multikey',
    label: 'a range over one indexed array of 10,000 numbers',
    async prepare({ items, scaled }) {
      await items.createIndex({ tags: 1 });
      await items.insertOne({ tags: numbers(scaled(10_000)) });
      return () => items.countDocuments({ tags: { $gte: scaled(10_000) / 2 } });
    },
  },
  {
    name: 'databases',
    label: 'creating 1,000 databases after the first 9,000',
    async prepare({ client, scaled }) {
      let created = 0;
      const createUpTo = async (count: number) => {
        while (created < count) await client.db(`Tenant${created++}`).collection('items').insertOne({});
      };
      const together = (count: number) => Promise.all(times(25, () => createUpTo(count)));
      await together(scaled(9000));
      return () => together(scaled(9000) + scaled(1000));
    },
  },
  {
    name: 'old-versions',
    label: "20 of a transaction's scans of 100 documents that have had 150,000 updates",
    async prepare(scene) {
      const { items, scaled } = scene;
      await fill(items, 100, () => ({ count: 0 }));
      for (let round = 0; round < scaled(1500); round++) await items.updateMany({}, { $inc: { count: 1 } });
      const session = await inTransaction(scene, (options) => items.findOne({}, options));
      await items.updateOne({}, { $inc: { count: 1 } });
      return async () => {
        for (let count = 0; count < 20; count++) await items.find({}, { session }).toArray();
      };
    },
  },
  {
    name: 'retry-results',
    label: '100 sessions that each fetch and change one document of 2 MiB',
    async prepare({ client, items, scaled }) {
      await items.insertOne({ count: 0, blob: new Binary(Buffer.alloc(2 * 2 ** 20, 1)) });
      return async () => {
        // Each stays open, so that the driver cannot use one session for them all.
        for (const session of times(scaled(100), () => client.startSession())) {
          await items.findOneAndUpdate({}, { $inc: { count: 1 } }, { session });
        }
      };
    },
  },
  {
    name: 'pipeline',
    label: 'a regular expression, a loop, a sort and a grouping over 100,000 documents',
    async prepare({ items, scaled }) {
      await fill(items, scaled(100_000), (at) => ({ rank: anyNumber(), text: `item ${at} of the spring catalogue` }));
      const sum = {
        $reduce: {
          input: { $range: [0, { $mod: ['$rank', 50] }] },
          initialValue: 0,
          in: { $add: ['$$value', '$$this'] },
        },
      };
      const pipeline = [
        { $match: { text: /(\w+ )+catalogue$/ } },
        { $set: { sum } },
        { $sort: { rank: 1 } },
        { $group: { _id: '$sum', texts: { $push: '$text' } } },
      ];
      return () => items.aggregate(pipeline).toArray();
    },
  },
];
