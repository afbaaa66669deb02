import { Long } from 'mongodb';
import { expect, onTestFinished, test } from 'vitest';
import { TestNode } from '../support/node.js';

// A driver gives up on an attempt and retries. The retry answers, and only then does the first attempt arrive.

test('an attempt that arrives after its retry has changed nothing changes nothing either', async () => {
  const node = await TestNode.start();
  onTestFinished(() => node.dispose());
  const client = await node.connect();
  const orders = client.db('shop').collection('orders');
  const attemptsOf = (command) => {
    const session = client.startSession();
    return () => client.db('shop').command({ ...command, txnNumber: Long.ONE }, { session });
  };
  const remove = attemptsOf({ delete: 'orders', deletes: [{ q: { _id: 1 }, limit: 1 }] });
  const insert = attemptsOf({ insert: 'orders', documents: [{ _id: 2 }] });
  const expectRefusals = async () => {
    expect(await remove()).toMatchObject({ n: 0 });
    expect(await insert()).toMatchObject({ n: 0, writeErrors: [{ code: 11000 }] });
  };

  await orders.insertOne({ _id: 2 });
  await expectRefusals();
  await orders.insertOne({ _id: 1 });
  await orders.deleteOne({ _id: 2 });
  await expectRefusals();
  expect(await orders.find().toArray()).toEqual([{ _id: 1 }]);
});
