import { expect, test, vi } from 'vitest';
import { COMMAND_ITEMS_MAX } from '../../src/engine/base/limits.js';
import { MEMORY } from '../../src/engine/base/memory.js';
import { hostedNode } from '../node/hosted-node.js';

const LENGTH = 60_000;
const numbers = Array.from({ length: LENGTH }, (_, at) => at);

test('updates of a long array pause, lose nothing to each other, and fail as short ones do', async () => {
  const { client, engine } = await hostedNode();
  const items = client.db('long').collection('items');
  await items.insertOne({ _id: 1, values: numbers });
  const pauses = vi.spyOn(engine.core.scheduler, 'yield');

  await Promise.all([1, 2, 3].map((by) => items.updateOne({ _id: 1 }, { $inc: { 'values.$[]': by } })));
  expect(pauses.mock.calls.length).toBeGreaterThan(3);
  await client.withSession((session) =>
    session.withTransaction(() =>
      items.updateMany({}, { $push: { values: { $each: [7], $sort: -1, $slice: LENGTH } } }, { session }),
    ),
  );
  expect((await items.findOne()).values.join()).toBe(
    [
      ...numbers
        .slice(1)
        .map((n) => n + 6)
        .reverse(),
      7,
    ].join(),
  );

  const failure = await items
    .bulkWrite(
      [{ $addToSet: { values: 7 } }, { $inc: { values: 1 } }, { $pop: { values: 1 } }].map((update) => ({
        updateOne: { filter: { _id: 1 }, update },
      })),
      { ordered: false },
    )
    .catch((error) => error);
  expect(failure.writeErrors).toMatchObject([{ index: 1, code: 14 }]);
  expect(failure.result).toMatchObject({ matchedCount: 2, modifiedCount: 1 });
  expect(MEMORY.queries.usedBytes).toBe(0);
});

test('long lists in an update, and one with a pattern among its values, mean what short ones do', async () => {
  const { client } = await hostedNode();
  const items = client.db('long').collection('items');
  await items.insertOne({ _id: 1, values: [5, 'abc', -1] });
  const after = async (update) => (await items.findOneAndUpdate({}, update, { returnDocument: 'after' })).values;

  const added = await after({ $addToSet: { values: { $each: [...numbers, 3] } } });
  expect([added.length, ...added.slice(0, 9)]).toEqual([LENGTH + 2, 5, 'abc', -1, 0, 1, 2, 3, 4, 6]);
  expect(await after({ $pullAll: { values: numbers.slice(2) } })).toEqual(['abc', -1, 0, 1]);
  expect(await after({ $pull: { values: { $in: [...numbers, /^a/] } } })).toEqual([-1]);
});

test('a command with a great many members in an option is refused before they are decoded', async () => {
  const { client } = await hostedNode();
  const comment = new Array(COMMAND_ITEMS_MAX).fill(null);
  await expect(client.db('long').command({ ping: 1, comment })).rejects.toMatchObject({ code: 15 });
});

test('a join by a long array finds every partner', async () => {
  const { client } = await hostedNode();
  const [lists, parts] = ['lists', 'parts'].map((name) => client.db('long').collection(name));
  await lists.insertOne({ ids: numbers.slice(0, 5000) });
  await parts.insertMany([-1, 0, 4999, 5000].map((_id) => ({ _id })));
  const [joined] = await lists
    .aggregate([
      { $lookup: { from: 'parts', localField: 'ids', foreignField: '_id', as: 'direct' } },
      { $graphLookup: { from: 'parts', startWith: '$ids', connectFromField: 'no', connectToField: '_id', as: 'all' } },
    ])
    .toArray();
  expect([joined.direct, joined.all]).toEqual([0, 1].map(() => [{ _id: 0 }, { _id: 4999 }]));
  expect(MEMORY.queries.usedBytes).toBe(0);
});
