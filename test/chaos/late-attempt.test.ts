import { Long } from 'mongodb';
import { expect, onTestFinished, test } from 'vitest';
import { body, message, newSession, RawClient } from '../node/raw-client.js';
import { TestNode } from '../support/node.js';

// A driver gives up on an attempt, hangs up and retries. The retry answers, and only then does the first attempt arrive.

test('an attempt that arrives after its retry has changed nothing changes nothing either', async () => {
  const node = await TestNode.start();
  onTestFinished(() => node.dispose());
  const client = await node.connect();
  const admin = client.db('admin');
  const orders = client.db('shop').collection('orders');
  const retryable = (command) => ({ ...command, $db: 'shop', lsid: newSession(), txnNumber: Long.ONE });
  const remove = retryable({ delete: 'orders', deletes: [{ q: { _id: 1 }, limit: 1 }] });
  const insert = retryable({ insert: 'orders', documents: [{ _id: 2 }] });
  const counters = async () => (await admin.command({ serverStatus: 1 })).opcounters;
  const runningWrites = async () =>
    (await admin.command({ currentOp: 1 })).inprog.filter(({ command }) => command?.insert || command?.delete);

  await orders.insertOne({ _id: 2 });
  const retrying = await RawClient.connect(node);
  expect(await retrying.command(remove)).toMatchObject({ n: 0 });
  expect(await retrying.command(insert)).toMatchObject({ n: 0, writeErrors: [{ code: 11000 }] });
  await orders.insertOne({ _id: 1 });
  await orders.deleteOne({ _id: 2 });

  const before = await counters();
  node.process.kill('SIGSTOP');
  for (const command of [remove, insert]) {
    const late = await RawClient.connect(node);
    await late.send(message([body(command)]));
    late.close();
  }
  node.process.kill('SIGCONT');
  await expect.poll(counters).toMatchObject({ insert: before.insert + 1, delete: before.delete + 1 });
  await expect.poll(runningWrites).toEqual([]);
  expect(await orders.find().toArray()).toEqual([{ _id: 1 }]);

  // A client that is still there is retrying, and as in MongoDB its failed statement runs again.
  expect(await retrying.command(remove)).toMatchObject({ n: 0 });
  expect(await retrying.command(insert)).toMatchObject({ n: 1 });
});
