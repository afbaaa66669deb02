import { hostname } from 'node:os';
import { BSON, MaxKey, MinKey } from 'mongodb';
import { describe, expect, test } from 'vitest';
import { failureOf, setParameter, sharedNode, take, times, watchNow } from '../node/harness.js';

const shared = sharedNode();

const admin = () => shared.client.db('admin');
const ORDERS = times(50, (id) => ({ _id: id, tags: ['a', 'b'], note: 'x'.repeat(id) }));
const BYTES = ORDERS.reduce((total, order) => total + BSON.calculateObjectSize(order), 0);

async function loadOrders() {
  const orders = shared.db.collection('orders');
  await orders.insertMany(ORDERS);
  await orders.createIndexes([{ key: { tags: 1 } }, { key: { absent: 1 }, sparse: true }]);
  return orders;
}

describe('statistics', () => {
  test('the commands and the stage agree on what a collection holds', async () => {
    const orders = await loadOrders();
    const stats = await shared.db.command({ collStats: 'orders' });
    const [staged] = await orders.aggregate([{ $collStats: { storageStats: { scale: 10 }, count: {} } }]).toArray();

    expect(stats).toMatchObject({
      count: 50,
      size: BYTES,
      avgObjSize: Math.floor(BYTES / 50),
      nindexes: 3,
      capped: false,
    });
    expect(stats.indexSizes.absent_1).toBe(0);
    expect(stats.indexSizes.tags_1).toBeGreaterThan(2 * stats.indexSizes._id_);
    expect(staged).toMatchObject({ shard: 'n1', count: 50, storageStats: { size: Math.floor(BYTES / 10) } });
    expect(await shared.db.stats()).toMatchObject({
      objects: 50,
      dataSize: BYTES,
      indexSize: stats.totalIndexSize,
      totalSize: stats.totalSize,
    });
  });

  test('a missing collection is empty to the command, and an error to the stage', async () => {
    expect(await shared.db.command({ collStats: 'none' })).toMatchObject({ count: 0, nindexes: 0 });
    await expect(
      shared.db
        .collection('none')
        .aggregate([{ $collStats: { count: {} } }])
        .next(),
    ).rejects.toMatchObject({ code: 26 });
  });

  test('$indexStats counts the queries that used each index', async () => {
    const orders = await loadOrders();
    for (const filter of [{ tags: 'a' }, { tags: 'c' }, { _id: 1 }, { note: 'x' }]) await orders.find(filter).toArray();

    const uses = await orders
      .aggregate([{ $indexStats: {} }, { $project: { name: 1, ops: '$accesses.ops' } }])
      .toArray();
    expect(uses).toEqual([
      { name: '_id_', ops: 1 },
      { name: 'tags_1', ops: 2 },
      { name: 'absent_1', ops: 0 },
    ]);
  });

  test('serverStatus counts commands, connections and cursors', async () => {
    const before = await admin().command({ serverStatus: 1 });
    const cursor = (await loadOrders()).find().batchSize(1);
    await cursor.next();
    const after = await admin().command({ serverStatus: 1, mem: 0 });
    await cursor.close();

    expect(after).toMatchObject({ pid: shared.node.process.pid, host: `127.0.0.1:${shared.node.port}` });
    expect(after.opcounters).toMatchObject({
      insert: before.opcounters.insert + ORDERS.length,
      query: before.opcounters.query + 1,
    });
    expect(after.metrics.cursor.open.total).toBe(before.metrics.cursor.open.total + 1);
    expect(after.connections.current).toBeGreaterThan(1);
    expect(['mem' in before, 'mem' in after]).toEqual([true, false]);
  });

  test('a node tells of its host, its flags, its log and its commands', async () => {
    expect((await admin().command({ hostInfo: 1 })).system.hostname).toBe(hostname());
    expect((await admin().command({ getCmdLineOpts: 1 })).argv).toContain(shared.node.dataDir);
    expect((await admin().command({ getLog: 'global' })).log.map((line) => JSON.parse(line))).toContainEqual(
      expect.objectContaining({ s: 'I', msg: 'accepting clients', t: { $date: expect.any(String) } }),
    );
    expect((await admin().command({ listCommands: 1 })).commands).toMatchObject({
      killOp: { adminOnly: true },
      hello: { requiresAuth: false },
    });
  });
});

describe('operations', () => {
  const ENDLESS = [
    { $set: { n: { $range: [0, 10_000] } } },
    ...times(3, () => [{ $unwind: '$n' }, { $set: { n: { $range: [0, 1000] } } }]).flat(),
  ];

  async function running(filter) {
    let found;
    await expect
      .poll(async () => ([found] = (await admin().command({ currentOp: 1, ...filter })).inprog))
      .toHaveLength(1);
    return found;
  }

  test('killOp ends an aggregation', async () => {
    const orders = await loadOrders();
    const failure = failureOf(orders.aggregate([...ENDLESS, { $count: 'n' }], { comment: 'endless' }).next());
    const operation = await running({ 'command.comment': 'endless' });

    expect(operation).toMatchObject({ ns: orders.namespace, op: 'command', active: true });
    await admin().command({ killOp: 1, op: operation.opid });
    expect(await failure).toMatchObject({ code: 11601 });
    expect(
      await admin()
        .aggregate([{ $currentOp: {} }, { $match: { opid: operation.opid } }])
        .toArray(),
    ).toEqual([]);
  });

  test('killOp ends the wait of a stream', async () => {
    const stream = shared.db.collection('orders').watch([], { maxAwaitTimeMS: 100_000 });
    const failure = failureOf(stream.next());
    await admin().command({
      killOp: 1,
      op: (await running({ op: 'getmore', ns: `${shared.db.databaseName}.orders` })).opid,
    });

    expect(await failure).toMatchObject({ code: 11601 });
  });

  test('killSessions ends the getMore of a listed session', async () => {
    const orders = await loadOrders();
    const session = shared.client.startSession();
    const pipeline = [...ENDLESS, { $count: 'n' }];
    const { cursor } = await shared.db.command(
      { aggregate: 'orders', pipeline, cursor: { batchSize: 0 } },
      { session },
    );
    const failure = failureOf(shared.db.command({ getMore: cursor.id, collection: 'orders' }, { session }));
    await running({ op: 'getmore', ns: orders.namespace });

    expect(
      await admin()
        .aggregate([{ $listLocalSessions: {} }, { $match: { '_id.id': session.id.id } }])
        .toArray(),
    ).toHaveLength(1);
    await admin().command({ killSessions: [session.id] });
    expect(await failure).toMatchObject({ code: 11601 });
    await session.endSession();
  });

  test.for([
    [{ killOp: 1, op: 12 }, 2],
    [{ killOp: 1, op: 'n9:1' }, 70],
    [{ aggregate: 'orders', pipeline: [{ $currentOp: {} }], cursor: {} }, 73],
    [{ aggregate: 1, pipeline: [{ $currentOp: { backtrace: true } }], cursor: {} }, 115],
  ])('%j is refused', async ([command, code]) => {
    await expect(admin().command(command)).rejects.toMatchObject({ code });
  });
});

describe('sharding', () => {
  test('the config database shows the real ranges', async () => {
    const { namespace } = await loadOrders();
    await admin().command({ split: namespace, middle: { _id: 20 } });
    const config = shared.client.db('config');
    const joined = [
      { $match: { _id: namespace } },
      { $lookup: { from: 'chunks', localField: 'uuid', foreignField: 'uuid', as: 'chunks' } },
    ];
    const { key, uuid, timestamp, chunks } = await config.collection('collections').aggregate(joined).next();

    expect(key).toEqual({ _id: 1 });
    expect(timestamp).toBeInstanceOf(BSON.Timestamp);
    expect(chunks).toMatchObject([
      { min: { _id: new MinKey() }, max: { _id: 20 }, shard: 'n1' },
      { min: { _id: 20 }, max: { _id: new MaxKey() }, shard: 'n1' },
    ]);
    expect(await config.collection('chunks').find({ uuid }).sort({ min: -1 }).next()).toEqual(chunks[1]);
    expect(await config.collection('shards').estimatedDocumentCount()).toBe(1);
    expect((await admin().command({ listShards: 1 })).shards).toEqual(
      await config.collection('shards').find().toArray(),
    );
    await expect(config.collection('settings').insertOne({ _id: 'balancer' })).rejects.toMatchObject({ code: 115 });
  });

  test.for([
    [false, 'off'],
    [true, 'full'],
  ])('the balancer is shown as it is set: %s', async ([enabled, mode]) => {
    await setParameter(shared.client, { teselaBalancer: { enabled } });
    const settings = shared.client.db('config').collection('settings');
    expect(await admin().command({ balancerStatus: 1 })).toMatchObject({ mode, inBalancerRound: false });
    expect(await settings.findOne({ _id: 'balancer' })).toMatchObject({ mode, stopped: !enabled });
  });

  test('shardCollection takes _id alone, and streams with expanded events hear of it', async () => {
    const namespace = `${shared.db.databaseName}.orders`;
    const [plain, expanded] = [await watchNow(shared.db), await watchNow(shared.db, [], { showExpandedEvents: true })];
    await admin().command({ enableSharding: shared.db.databaseName });
    await admin().command({ shardCollection: namespace, key: { _id: 1 } });
    await shared.db.collection('orders').insertOne({});

    expect(await take(expanded, 2)).toMatchObject([
      { operationType: 'create' },
      { operationType: 'shardCollection', ns: { coll: 'orders' }, operationDescription: { shardKey: { _id: 1 } } },
    ]);
    expect(await plain.next()).toMatchObject({ operationType: 'insert' });
    for (const key of [{ customer: 1 }, { _id: 'hashed' }]) {
      await expect(admin().command({ shardCollection: namespace, key })).rejects.toMatchObject({ code: 115 });
    }
  });

  test('splitVector cuts a collection into pieces of half the size given', async () => {
    await shared.db.collection('even').insertMany(times(10, (id) => ({ _id: id })));
    const maxChunkSizeBytes = 8 * BSON.calculateObjectSize({ _id: 0 });
    const { splitKeys } = await shared.db.command({
      splitVector: `${shared.db.databaseName}.even`,
      keyPattern: { _id: 1 },
      maxChunkSizeBytes,
    });

    expect(splitKeys).toEqual([{ _id: 4 }, { _id: 8 }]);
  });
});
