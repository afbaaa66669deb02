import { ObjectId } from 'mongodb';
import { expect, test } from 'vitest';
import { crashAndRestart, mark, ownNode, replay, times } from '../node/harness.js';

const tokensOf = (events) => events.map(({ _id }) => _id._data).join('\n');

test('a stream of a few documents finds all their events on disk, by any form of their keys', async () => {
  const node = await ownNode().start();
  const client = await node.connect();
  const orders = client.db('shop').collection('orders');
  const resumeAfter = await mark(client);
  const odd = [new ObjectId(), { region: 'eu', n: 1 }, new Date(5), 'text'];
  await orders.insertMany([
    ...times(6000, (_id) => ({ _id, padding: 'x'.repeat(300) })),
    ...odd.map((_id) => ({ _id })),
  ]);
  await orders.updateMany({ _id: { $in: [7, 5900, ...odd] } }, { $set: { seen: true } });
  await orders.drop();
  await orders.insertOne({ _id: 7 });
  await client.db('shop').collection('others').insertOne({ _id: 7 });
  await node.stop();
  await crashAndRestart(node);

  const everything = await replay(client, client, { resumeAfter });
  const isOf =
    (...ids) =>
    (event) =>
      ids.some((id) => JSON.stringify(id) === JSON.stringify(event.documentKey?._id));
  const cases = [
    [{ 'documentKey._id': 7 }, isOf(7)],
    [{ 'documentKey._id': { $in: [7, 5900, -1] } }, isOf(7, 5900)],
    [{ documentKey: { _id: 5900 } }, isOf(5900)],
    [{ 'documentKey._id': /^te/ }, isOf('text')],
    [{ $or: [{ 'documentKey._id': 7 }, { documentKey: { $exists: false } }] }, isOf(7, undefined)],
    [{ $or: [{ 'documentKey._id': 7 }, { operationType: 'update' }] }, (e) => isOf(7)(e) || e.updateDescription],
    ...odd.map((id) => [{ 'documentKey._id': { $eq: id } }, isOf(id)]),
  ];
  for (const [$match, passes] of cases) {
    const expected = everything.filter(passes);
    expect(expected.length).toBeGreaterThan(1);
    expect(tokensOf(await replay(client, client, { resumeAfter }, [{ $match }]))).toBe(tokensOf(expected));
  }
  const own = await replay(client, orders, { resumeAfter }, [{ $match: cases[4][0] }]);
  expect(own.map(({ operationType }) => operationType)).toEqual(['insert', 'update', 'drop', 'invalidate']);
});
