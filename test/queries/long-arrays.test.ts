import { expect, test, vi } from 'vitest';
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
