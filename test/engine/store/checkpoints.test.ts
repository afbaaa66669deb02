import { expect, test } from 'vitest';
import { times } from '../../node/harness.js';
import { hostedNode } from '../../node/hosted-node.js';

test('a statement in place that changes nothing does not lock the storage thread out', async () => {
  const { client, engine } = await hostedNode();
  await engine.core.change(({ store }) => store.database.exec('DELETE FROM blocks WHERE through < 0'));
  await client.db('shop').collection('items').insertOne({ _id: 1 });
  await engine.core.checkpoint();
  expect(engine.core.replica.checkpointer.hasWork).toBe(false);
});

test('the readers of a queue get a checkpoint early, so that they stop stepping over what they have deleted', async () => {
  // The storage thread takes no step until it is let go, so no checkpoint can end before then.
  let held;
  const { client, engine } = await hostedNode(undefined, (step) => (held ? held.push(step) : setImmediate(step)));
  const { checkpointer } = engine.core.replica;
  const jobs = client.db('shop').collection('jobs');
  await jobs.createIndex({ due: 1 });
  await jobs.insertMany(times(200, (_id) => ({ _id, due: _id })));
  await engine.core.checkpoint();
  held = [];
  await engine.core.changeInSlices(() => checkpointer.begin());

  for (let _id = 0; _id < 150; _id++) {
    expect(await jobs.findOneAndDelete({ due: { $gte: 0 } }, { sort: { due: 1 } })).toEqual({ _id, due: _id });
  }
  expect(checkpointer.isPressed).toBe(true);
  for (const step of held.splice(0)) setImmediate(step);
  held = undefined;
  await engine.core.checkpoint();
  expect(checkpointer.isPressed).toBe(false);
});
