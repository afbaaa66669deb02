import { expect, test } from 'vitest';
import { crashAndRestart, mark, ownNode, replay, sharedNode, times } from '../node/harness.js';
import { inTransaction, stage } from './support.js';

const shared = sharedNode();
const ORIGINS = [stage({ origin: true })];
const ID = expect.stringMatching(/^[0-9a-f]{16}$/);

const distinct = (events) => [...new Map(events.map(({ origin }) => [origin.operation, origin])).values()];

test('names the one operation behind all the events of a command or a transaction, also after a crash', async () => {
  const { node, db } = shared;
  const client = await node.connect({ appName: 'billing' });
  const orders = client.db(db.databaseName).collection('orders');
  const resumeAfter = await mark(client);
  await orders.insertMany(times(2500, (_id) => ({ _id, padding: 'x'.repeat(500) })));
  await orders.updateMany({}, { $set: { paid: true } }, { comment: { ticket: 7 } });
  await inTransaction(client, async (session) => {
    await orders.deleteOne({ _id: 1 }, { session });
    await orders.updateOne({ _id: 2 }, { $set: { n: 1 } }, { session, comment: 'refund' });
  });
  await orders.aggregate([{ $limit: 3 }, { $out: 'copy' }], { comment: 'x'.repeat(5000) }).toArray();
  await orders.drop();

  const events = await replay(client, db, { resumeAfter }, ORIGINS);
  expect(distinct(events)).toEqual([
    { operation: ID, command: 'insert', appName: 'billing' },
    { operation: ID, command: 'update', appName: 'billing', comment: { ticket: 7 } },
    { operation: ID, command: 'commitTransaction', appName: 'billing', comment: 'refund' },
    { operation: ID, command: 'aggregate', appName: 'billing', comment: `${'x'.repeat(1024)}…` },
    { operation: ID, command: 'drop', appName: 'billing' },
  ]);
  expect(node.log).toMatch(/"change":"drop".*"appName":"billing"/);
  expect((await replay(client, db, { resumeAfter })).some((event) => 'origin' in event)).toBe(false);

  await node.stop();
  await crashAndRestart(node);
  const resumed = await replay(client, db, { resumeAfter: events[3333]._id }, ORIGINS);
  expect(resumed.map(({ origin }) => origin.operation).join()).toBe(
    events
      .slice(3334)
      .map(({ origin }) => origin.operation)
      .join(),
  );
});

test("tells the cluster's own deletes from a client's", async () => {
  const { client, db } = shared;
  const resumeAfter = await mark(client);
  await (await db.createCollection('log', { capped: true, size: 4096, max: 1 })).insertMany([{}, {}]);
  await db.collection('visits').createIndex({ at: 1 }, { expireAfterSeconds: 0 });
  await db.collection('visits').insertOne({ at: new Date(0) });
  const deletes = () => replay(client, db, { resumeAfter }, [...ORIGINS, { $match: { operationType: 'delete' } }]);
  await expect
    .poll(async () => distinct(await deletes()))
    .toEqual([
      { operation: ID, command: 'capped' },
      { operation: ID, command: 'ttl' },
    ]);
});

test("shows other users' origins only with the privilege, to later stages too", async () => {
  const node = await ownNode().start();
  const login = (username) => node.connect({ auth: { username, password: 'secret' } });
  await (await node.connect()).db('admin').command({ createUser: 'root', pwd: 'secret', roles: ['root'] });
  const root = await login('root');
  await root.db('admin').command({ createUser: 'ada', pwd: 'secret', roles: ['readWriteAnyDatabase'] });
  const ada = await login('ada');
  const resumeAfter = await mark(root);
  for (const client of [root, ada]) await client.db('shop').collection('orders').insertOne({});
  const usersSeenBy = async (client, ...stages) =>
    (await replay(root, client.db('shop'), { resumeAfter }, [...ORIGINS, ...stages])).map(({ origin }) => origin?.user);

  expect(await usersSeenBy(root)).toEqual(['root', 'ada']);
  expect(await usersSeenBy(ada)).toEqual([undefined, 'ada']);
  expect(await usersSeenBy(ada, { $match: { 'origin.user': 'root' } })).toEqual([]);
  const privileges = [{ resource: { cluster: true }, actions: ['teselaSeeOrigins'] }];
  await root.db('admin').command({ createRole: 'auditor', privileges, roles: [] });
  await root.db('admin').command({ grantRolesToUser: 'ada', roles: ['auditor'] });
  expect(await usersSeenBy(ada)).toEqual(['root', 'ada']);
});
