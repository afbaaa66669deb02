import { Long } from 'mongodb';
import { describe, expect, test } from 'vitest';
import { IdSet } from '../../src/engine/execution/reads/id-set.js';
import { IndexDefinition } from '../../src/engine/query/indexes/definition.js';
import { ValueSet } from '../../src/engine/query/match/value-set.js';
import { PastVersions } from '../../src/engine/storage/store/tables/past-versions.js';
import { begin, seededRandom, times } from '../node/harness.js';
import { hostedNode } from '../node/hosted-node.js';
import { spy } from './spy.js';

// These count the work that a request does. The node runs in this process, so that its calls can be seen.

const examinedBy = async (cursor) => (await cursor.explain('executionStats')).executionStats.totalDocsExamined;

test('a range over an array of any length reads its document once, whether or not it matches', async () => {
  const { client } = await hostedNode();
  const items = client.db('growth').collection('items');
  await items.createIndex({ tags: 1 });
  await items.insertOne({ _id: 1, tags: times(5000, (at) => at) });
  expect(await items.find({ tags: { $gte: 2500 } }, { projection: { _id: 1 } }).toArray()).toEqual([{ _id: 1 }]);
  expect(await examinedBy(items.find({ tags: { $gte: 2500 } }))).toBe(1);
  expect(await examinedBy(items.find({ tags: { $gte: 0 }, other: 1 }))).toBe(1);

  const session = begin(client);
  await items.updateOne({ _id: 1 }, { $set: { other: 1 } }, { session });
  expect(await items.countDocuments({ tags: { $gte: 0 }, other: 1 }, { session })).toBe(1);
});

test.each(['_id_', 'n_1'])("a transaction's scan of %s steps over none of the versions before it", async (hint) => {
  const { client } = await hostedNode();
  const counters = client.db('growth').collection('counters');
  await counters.createIndex({ n: 1 });
  await counters.insertMany(times(20, (_id) => ({ _id, n: 0 })));
  for (let round = 0; round < 100; round++) await counters.updateMany({}, { $inc: { n: 1 } });
  const session = begin(client);
  await counters.findOne({ _id: 0 }, { session });
  await counters.updateOne({ _id: 0 }, { $inc: { n: 1 } });

  const lookUps = spy(PastVersions.prototype, 'get');
  expect(await counters.find({}, { session, hint }).toArray()).toEqual(times(20, (_id) => ({ _id, n: 100 })));
  expect(lookUps.calls.length).toBeLessThan(5);
});

test('a list of values is read many at a time, in either order and under a transaction', async () => {
  const { client, engine } = await hostedNode();
  const items = client.db('growth').collection('items');
  await items.createIndex({ n: 1 });
  await items.insertMany(times(3000, (_id) => ({ _id, n: _id })));
  const wanted = times(1200, (at) => 3 * at);
  const expected = times(1000, (at) => 3 * at);
  const session = begin(client);
  await items.insertOne({ _id: 3001, n: 3001 }, { session });
  await items.insertOne({ _id: 3003, n: 3003 }, { session });

  const reads = spy(engine.core.replica.store.documents, 'getMany');
  for (const field of ['_id', 'n']) {
    const find = (options) => items.find({ [field]: { $in: wanted } }, options).map(({ _id }) => _id);
    expect(await find({ sort: { [field]: -1 } }).toArray()).toEqual(expected.toReversed());
    expect(await find({ sort: { [field]: 1 }, session }).toArray()).toEqual([...expected, 3003]);
  }
  expect(reads.calls.length).toBeLessThan(40);
});

test('creating a database does not list the others, and still refuses a twin', async () => {
  const { client, engine } = await hostedNode();
  await client.db('Tenant').collection('c').insertOne({});
  const listings = spy(engine.core.state.catalog, 'databases');
  await client.db('other').collection('c').insertOne({});
  await expect(client.db('tenanT').collection('c').insertOne({})).rejects.toThrow(/different case: \[Tenant\]/);
  expect(listings.calls).toEqual([]);
  await client.db('Tenant').dropDatabase();
  await client.db('tenanT').collection('c').insertOne({});
});

describe('an index build', () => {
  const COUNT = 20_000;

  async function filled() {
    const { client } = await hostedNode();
    const items = client.db('growth').collection('items');
    await items.insertMany(times(COUNT, (at) => ({ _id: at % 2 ? at : `é"${at}`, n: (at * 7919) % COUNT })));
    return items;
  }

  test('makes each key once', async () => {
    const items = await filled();
    const made = spy(IndexDefinition.prototype, 'keysOf');
    await items.createIndex({ n: -1 });
    expect(made.calls.length).toBe(COUNT);
    const found = await items.find({}, { hint: 'n_-1' }).toArray();
    expect(found.map(({ n }) => n)).toEqual(times(COUNT, (at) => COUNT - 1 - at));
  });

  test('holds exactly the present documents, though they change under it', async () => {
    const items = await filled();
    const random = seededRandom(1);
    let isBuilt = false;
    const building = items.createIndex({ n: 1 }).then(() => (isBuilt = true));
    while (!isBuilt) {
      const [changed, deleted] = times(2, () => 2 * random(COUNT / 2) + 1);
      await Promise.all([items.updateOne({ _id: changed }, { $inc: { n: 1 } }), items.deleteOne({ _id: deleted })]);
    }
    await building;
    expect(await items.find({}, { hint: 'n_1' }).toArray()).toEqual(
      await items.find({}, { hint: '_id_', sort: { n: 1, _id: 1 } }).toArray(),
    );
  });
});

test('a set of ids gives the same from memory and from disk', () => {
  const random = seededRandom(2);
  using ids = new IdSet(20_000);
  const model = new Set();
  for (let count = 0; count < 3000; count++) {
    const id = `id${random(2000)}`;
    expect([ids.has(id), ids.add(id)]).toEqual([model.has(id), !model.has(id)]);
    model.add(id);
  }
});

test('a long list is prepared before its filter is compiled, and gives what a short one gives', async () => {
  const { client } = await hostedNode();
  const items = client.db('growth').collection('items');
  await items.createIndexes([{ key: { up: 1 } }, { key: { down: -1 } }]);
  const random = seededRandom(4);
  const anyValue = () => [(n) => n, (n) => n + 0.5, (n) => `n${n}`, (n) => Long.fromNumber(n)][random(4)](random(9000));
  const values = times(1000, anyValue);
  await items.insertMany(values.map((value, _id) => ({ _id, up: value, down: value, plain: value })));
  const $in = times(12_000, anyValue);
  const listed = new Set($in.map(String));
  const expected = values.flatMap((value, _id) => (listed.has(String(value)) ? [_id] : []));

  const added = spy(ValueSet.prototype, 'add');
  for (const field of ['up', 'down', 'plain']) {
    const found = await items
      .find({ [field]: { $in } }, { sort: { _id: 1 }, hint: field === 'plain' ? '_id_' : undefined })
      .toArray();
    expect(found.map(({ _id }) => _id)).toEqual(expected);
  }
  expect(await items.countDocuments({ up: { $nin: $in } })).toBe(values.length - expected.length);
  // Only the preparation, which can be paused, hands the set each value's key.
  expect(added.calls.filter(([, key]) => key === undefined)).toEqual([]);
});
