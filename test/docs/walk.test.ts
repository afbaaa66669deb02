import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { times } from '../node/harness.js';
import { examplesOf, isWalked } from './examples.js';
import { USERS_PAGES, WALKED_ELSEWHERE } from './pages.js';
import { Reader } from './reader.js';

const ORDERS = [
  { _id: 1, status: 'paid', total: 30 },
  { _id: 2, status: 'placed', total: 120 },
  { _id: 3, status: 'paid', total: 75 },
];

const settingOf = async ({ client }, name) =>
  (await client.db('admin').command({ getClusterParameter: name })).clusterParameters[0];

/** The pages that start their own node, or need none. */
const WITHOUT_NODE = ['guides/operations.md', 'guides/installation.md', 'guides/testing.md', 'guides/deploying.md'];

/** For each page that needs it, what the reader has ready, and what must hold beyond the output that it shows. */
const WALKS = {
  '../README.md'(reader, follow) {
    const orders = reader.connect(`${reader.uri}/?appName=billing`).db('shop').collection('orders');
    const order = (_id, customer, total) => ({ _id, customer, status: 'open', total });
    return follow({
      before: {
        '--live': async () => {
          await orders.deleteMany({});
          await orders.insertMany([order(1, 'ada', 30), order(2, 'lin', 120), order(3, 'sam', 75)]);
        },
        '~ 2': async () => {
          await expect.poll(() => reader.screen).toContain('3 documents ·');
          const changed = [{ ...order(1, 'ada', 30), status: 'paid' }, order(2, 'lin', 95), order(4, 'eva', 18)];
          // One command, so that the table shows all three marks at once.
          await orders.bulkWrite(
            changed.map((replacement) => ({
              replaceOne: { filter: { _id: replacement._id }, replacement, upsert: true },
            })),
          );
        },
        'tesela history': () => orders.updateMany({}, { $set: { total: 0 } }),
      },
    });
  },

  'guides/change-streams.md': (reader, follow) =>
    follow({
      emptiesDatabase: true,
      before: {
        // The shell's example has set the same value.
        getClusterParameter: () =>
          reader.client.db('admin').command({ setClusterParameter: { teselaHistoryRetention: { seconds: 86_400 } } }),
      },
    }),

  'guides/images.md': (reader, follow) => {
    const expectExpiry = (expireAfterSeconds) => async () =>
      expect(await settingOf(reader, 'changeStreamOptions')).toMatchObject({
        preAndPostImages: { expireAfterSeconds },
      });
    return follow({
      emptiesDatabase: true,
      after: { 'image-retention': expectExpiry(3600), expireAfterSeconds: expectExpiry(7200) },
    });
  },

  'guides/consumers.md': (_reader, follow) => follow({ emptiesDatabase: true }),

  async 'guides/watch.md'(reader, follow) {
    await reader.client.db('shop').createCollection('orders', { changeStreamPreAndPostImages: { enabled: true } });
    await reader.orders.insertOne({ _id: 1, status: 'placed' });
    await reader.orders.updateOne({ _id: 1 }, { $set: { status: 'paid' } });
    reader.write('indexer', '#!/bin/sh\ncat > indexed.jsonl\n');
    await follow();
    expect(reader.read('orders.jsonl').trim().split('\n')).toHaveLength(2);
  },

  async 'guides/importing.md'(reader, follow) {
    reader.write('orders.jsonl', ORDERS.map((order) => JSON.stringify(order)).join('\n'));
    reader.write('returns.jsonl', '{"_id": 1}\n{"_id": 2}\n{"_id": 3 "total": 5}\n');
    const other = await (await reader.startNode(1)).connect();
    await other.db('shop').collection('stock').insertOne({ _id: 'tile' });
    await follow();
  },

  async 'guides/migrating.md'(reader, follow) {
    const source = await reader.startNode(1);
    const old = (await source.connect()).db('shop').collection('orders');
    await old.insertMany(ORDERS);
    reader.replacements.push(['mongodb://reader:secret@old1,old2,old3/?replicaSet=rs0', source.uri]);
    reader.user.env.OLD_WRITER_URI = source.uri;
    await follow({ before: { '--until now': () => old.insertOne({ _id: 4 }) } });
    await reader.orders.insertOne({ _id: 5 });
    for (const side of [reader.orders, old]) await expect.poll(() => side.distinct('_id')).toEqual([1, 2, 3, 4, 5]);
  },

  async 'guides/undo.md'(reader, follow) {
    const documents = times(3, (at) => ({ _id: at + 1, total: 10 * (at + 1) }));
    const ordersOf = (appName) => reader.connect(`${reader.uri}/?appName=${appName}`).db('shop').collection('orders');
    const [billing, shell] = ['billing', 'mongosh'].map(ordersOf);
    await follow({
      before: {
        '--since 1h': async () => {
          await billing.insertMany(documents);
          await shell.updateMany({}, { $set: { total: -1 } });
        },
        '--command drop': async () => {
          expect(await shell.find().toArray()).toEqual(documents);
          await shell.drop();
        },
      },
    });
    expect(await shell.find().toArray()).toEqual(documents);
  },

  async 'guides/backup.md'(reader, follow) {
    await follow({ after: { 'tesela backup': () => reader.orders.insertMany(ORDERS) } });
    reader.client = reader.connect(`mongodb://127.0.0.1:${reader.ports[1]}`);
    expect(await reader.orders.find().toArray()).toEqual(ORDERS);
  },

  'guides/security.md'(reader, follow) {
    reader.replacements.push(['/var/lib/tesela', reader.nodes[0].dataDir]);
    return follow();
  },

  async 'guides/monitoring.md'(reader, follow) {
    await reader.orders.insertMany(ORDERS);
    const session = reader.client.startSession();
    session.startTransaction();
    await reader.orders.updateOne({ _id: 1 }, { $set: { total: 0 } }, { session });
    const reports = reader.connect(`${reader.uri}/?appName=reports`).db('shop').collection('orders');
    const waiting = reports.updateMany({}, { $inc: { total: 1 } }).catch((error) => error);
    await follow();
    expect(await waiting).toMatchObject({ code: 11601 });
  },

  async 'guides/scaling.md'(reader, follow) {
    await reader.orders.insertMany(ORDERS);
    await follow();
  },

  async 'guides/testing.md'(reader, follow) {
    reader.write('bin/pytest', '#!/bin/sh\necho {} | tesela import shop.orders --uri "$MONGODB_URI"\n');
    await follow();
  },

  'guides/deploying.md'(reader, follow) {
    mkdirSync(join(reader.user.home, 'deploy'));
    return follow();
  },

  async 'reference/transactions.md'(reader, follow) {
    const accounts = reader.client.db('shop').collection('accounts');
    await accounts.insertMany(['a', 'b'].map((_id) => ({ _id, balance: 10 })));
    await follow();
    expect((await accounts.find().toArray()).map(({ balance }) => balance)).toEqual([0, 20]);
  },
};

const pages = USERS_PAGES.filter((page) => examplesOf(page).some(isWalked) && !(page in WALKED_ELSEWHERE));

test.for(pages)('the examples of %s do what it shows', async (page) => {
  const reader = await Reader.arrive();
  if (!WITHOUT_NODE.includes(page)) await reader.startNode();
  const follow = (options) => reader.follow(page, options);
  await (WALKS[page] ? WALKS[page](reader, follow) : follow());
});
