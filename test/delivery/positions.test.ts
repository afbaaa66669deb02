import { hash } from 'node:crypto';
import { mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { eventsIn, keysOf, User } from '../cli/run.js';
import { ownNode, sharedNode, times } from '../node/harness.js';
import { read } from '../streams/support.js';
import { ALL, hintIn, linesIn } from './support.js';

const shared = sharedNode();

/** The user's environment names no cluster, so a hint works only if it has the `--uri`. */
async function filled(count) {
  const items = shared.db.collection('items');
  await items.insertMany(times(count, (_id) => ({ _id })));
  const user = new User('mongodb://');
  const watch = (...flags) => user.run('watch', items.namespace, '--uri', shared.node.uri, ...flags);
  return { items, user, watch };
}

const keysIn = ({ stdout }) => keysOf(eventsIn(stdout));

test("a look with other flags does not move a job's position, and may borrow it", async () => {
  const { watch } = await filled(4);
  await watch('--from-oldest', '--limit', '1');
  const borrowed = await watch('--resume-after', '--op', 'insert', '--until', 'now');
  expect([keysIn(borrowed), borrowed.stderr]).toEqual([[1, 2, 3], expect.stringContaining('latest of any watch')]);
  expect(keysIn(await watch('--resume-after', '--until', 'now'))).toEqual([1, 2, 3]);
});

test('a bare --resume-after finds the position that the first release saved', async () => {
  const { items, user, watch } = await filled(2);
  const { clusterId, oldestTime } = await shared.client.db('admin').command({ teselaHistory: 1 });
  const [{ _id }] = await read(shared.client, items, [], { startAtOperationTime: oldestTime }, 1);
  const folder = join(user.home, '.local/share/tesela/watch');
  const name = hash('sha256', `${clusterId}\0${items.namespace}`).slice(0, 32);
  mkdirSync(folder, { recursive: true });
  writeFileSync(
    join(folder, `${name}.json`),
    JSON.stringify({ teselaPosition: 1, ..._id, namespace: items.namespace }),
  );
  expect(keysIn(await watch('--resume-after', '--until', 'now'))).toEqual([1]);
});

test('after a restore, a job fails until it is told where it stands', async () => {
  const node = await ownNode().start();
  const orders = (await node.connect()).db('shop').collection('orders');
  const user = new User(node.uri);
  const jobs = [['--consumer', 'job'], []].map((keeper) => [
    'watch',
    'shop',
    '--exec',
    'cat',
    '--until',
    'now',
    ...keeper,
  ]);
  const runJobs = (...flags) => Promise.all(jobs.map((job) => user.run(...job, ...flags)));
  await runJobs();
  await user.json('backup', 'copy');
  await orders.insertOne({ _id: 1 });
  await runJobs();

  const restored = ownNode();
  expect(await user.run('restore', 'copy', '--data-dir', restored.dataDir)).toMatchObject({ code: 0 });
  const [consumer, plain] = await runJobs('--uri', (await restored.start()).uri);
  expect([consumer.code, plain.code, plain.stderr]).toEqual([1, 1, expect.stringContaining('later than the backup')]);
  expect((await user.json('consumer', 'list', '--uri', restored.uri)).consumers[0].state).toBe('unconfirmed');
  await user.shell(hintIn(consumer.stderr, 'its position, run')).ended;
  expect(await user.run(...jobs[0], '--uri', restored.uri)).toMatchObject({ code: 0 });
});

test('a checkpoint into a pipe is refused, and so is one that has been emptied', async () => {
  const { user, watch } = await filled(2);
  const refused = await watch('--checkpoint', "job's", '--until', 'now');
  expect(refused).toMatchObject({ code: 2, stderr: expect.stringContaining('--exec') });
  writeFileSync(join(user.home, "job's"), '');
  const emptied = await user.shell(hintIn(refused.stderr, 'in the pipe, run')).ended;
  expect(emptied).toMatchObject({ code: 1, stderr: expect.stringContaining('is empty') });
  expect(keysIn(await user.shell(hintIn(emptied.stderr, 'still has, run')).ended)).toEqual([0, 1]);
});

test('an output file that has been moved away is not begun again from now', async () => {
  const { items, user, watch } = await filled(1);
  await watch(...ALL, '--output', 'events');
  renameSync(join(user.home, 'events'), join(user.home, 'events.1'));
  await items.insertOne({ _id: 1 });
  const { code, stderr } = await watch('--output', 'events', '--until', 'now');
  expect(code).toBe(1);
  await user.shell(hintIn(stderr, 'got to, run')).ended;
  expect(keysOf(linesIn(user, 'events'))).toEqual([1]);
});

test('an existing consumer takes the start that it was made with, and refuses any other', async () => {
  const { items, user, watch } = await filled(2);
  const job = ['--consumer', 'a job', '--exec', 'cat >> seen', '--until', 'now'];
  await watch(...job, '--snapshot');
  await items.insertOne({ _id: 2 });
  expect(await watch(...job, '--snapshot')).toMatchObject({ code: 0 });
  const { code, stderr } = await watch(...job, '--since', '1h');
  expect([code, stderr]).toEqual([2, expect.stringContaining('--since would be ignored')]);

  await user.shell(`${hintIn(stderr, 'move it, run')} && ${hintIn(stderr, 'from there, run')}`).ended;
  expect(keysOf(linesIn(user, 'seen'))).toEqual([0, 1, 2, 0, 1, 2]);
});
