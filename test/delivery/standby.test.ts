import { expect, test } from 'vitest';
import { keysOf, User } from '../cli/run.js';
import { sharedNode } from '../node/harness.js';
import { Receiver } from './support.js';

const shared = sharedNode();

const distinctKeys = ({ accepted }) => [...new Set(keysOf(accepted))];

test('a standby takes over from a watch that is killed or frozen, and the frozen one then stands by', async () => {
  const items = shared.db.collection('items');
  const user = new User(shared.node.uri);
  const receiver = await new Receiver().start();
  const copy = (name) => user.start('watch', items.namespace, '--consumer', 'hooks', '--to', `${receiver.url}/${name}`);
  const deliveredBy = async (_id) => {
    await items.insertOne({ _id });
    await expect.poll(() => distinctKeys(receiver)).toContain(_id);
    return receiver.requests.findLast(({ events }) => keysOf(events).includes(_id)).url;
  };

  const first = await copy('first').says('Watching');
  const second = await copy('second').says('Standing by');
  expect(await deliveredBy(1)).toBe('/first');
  await first.stop('SIGKILL');
  expect(await deliveredBy(2)).toBe('/second');

  const third = await copy('third').says('Standing by');
  second.process.kill('SIGSTOP');
  await third.says('Watching');
  expect(await deliveredBy(3)).toBe('/third');
  second.process.kill('SIGCONT');
  await second.says(/taken over.*Standing by/s);
  expect(await deliveredBy(4)).toBe('/third');
  expect(distinctKeys(receiver)).toEqual([1, 2, 3, 4]);
});

test('a seek gets a running watch past an event that keeps failing', async () => {
  const items = shared.db.collection('items');
  const user = new User(shared.node.uri);
  const receiver = await new Receiver(({ events }) => (keysOf(events).includes(1) ? 400 : 200)).start();
  await items.insertMany([{ _id: 1 }, { _id: 2 }, { _id: 3 }]);
  const job = [items.namespace, '--from-oldest', '--consumer', 'stuck', '--to', receiver.url, '--batch', '1'];
  await (await user.watch(...job)).says('it answered 400');
  await user.json('consumer', 'seek', 'stuck', '--to', JSON.stringify(receiver.requests[0].events[0]));
  await expect.poll(() => keysOf(receiver.accepted)).toEqual([2, 3]);
});
