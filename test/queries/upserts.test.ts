import { expect, test } from 'vitest';
import { hostedNode } from '../node/hosted-node.js';

test('an upsert by _id that repeats a unique key fails, and leaves the holder of that key alone', async () => {
  const { client } = await hostedNode();
  const users = client.db('upserts').collection('users');
  await users.createIndex({ mail: 1 }, { unique: true });
  await users.insertOne({ _id: 1, mail: 'm' });
  const upsert = users.updateOne({ _id: 2 }, { $set: { mail: 'm', name: 'other' } }, { upsert: true });
  await expect(upsert).rejects.toMatchObject({ code: 11000 });
  expect(await users.find().toArray()).toEqual([{ _id: 1, mail: 'm' }]);
});
