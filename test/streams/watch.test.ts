import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { eventsIn, keysOf, User } from '../cli/run.js';
import { ownNode, sharedNode, times, together } from '../node/harness.js';
import { brief, inTransaction, Mirror } from './support.js';

const shared = sharedNode();

async function filled(count, text = '') {
  const items = shared.db.collection('items');
  await items.insertMany(times(count, (_id) => ({ _id, text })));
  return { items, user: new User(shared.node.uri), name: items.namespace };
}

test('a snapshot continues from its checkpoint, and --until waits for its end', async () => {
  const { items, user, name } = await filled(5);
  const job = [name, '--snapshot', '--trust-pipe', '--checkpoint', 'job.json'];
  expect(brief(await user.events(...job, '--limit', '2'))).toEqual(['copy 0', 'copy 1']);
  expect(await user.json('token', 'inspect', 'job.json')).toMatchObject({ copied: 2, resumes: true });
  const { stdout, stderr } = await user.run(
    'watch',
    name,
    '--trust-pipe',
    '--checkpoint',
    'job.json',
    '--until',
    'now',
  );
  expect(brief(eventsIn(stdout))).toEqual(['copy 2', 'copy 3', 'copy 4']);
  expect(stderr).toMatch(/The snapshot is complete/);

  await inTransaction(shared.client, (session) => items.deleteOne({ _id: 1 }, { session }));
  const ends = ['--op', 'delete', '--pipeline', '[{$tesela: {transactionEnds: true}}]'];
  expect(brief(await user.events(...job, '--until', 'now', ...ends))).toEqual(['delete 1', 'endOfTransaction']);
});

test('a consumer continues on another machine, and a file is not left with a gap', async () => {
  const { items, user, name } = await filled(3);
  const consumer = [name, '--snapshot', '--consumer', 'roaming', '--trust-pipe'];
  await user.events(...consumer, '--limit', '1', '--output', 'first.jsonl');
  await items.insertOne({ _id: 3 });
  expect(keysOf(await new User(shared.node.uri).events(...consumer, '--until', 'now'))).toEqual([1, 2, 3]);
  const overtaken = await user.run('watch', ...consumer, '--output', 'first.jsonl');
  expect(overtaken).toMatchObject({ code: 1, stderr: expect.stringMatching(/Another reader has taken over/) });
});

test('each partition has a position of its own', async () => {
  const { user, name } = await filled(40);
  const partition = (index, ...flags) => user.events(name, '--partition', `${index}/2`, ...flags);
  const firsts = await together(2, (index) => partition(index, '--snapshot', '--limit', '5'));
  const rests = await together(2, (index) => partition(index, '--resume-after', '--until', 'now'));
  expect(keysOf([...firsts, ...rests].flat()).sort((a, b) => a - b)).toEqual(times(40, (id) => id));
  expect(await user.run('watch', name, '--partition', '2/2')).toMatchObject({ code: 2 });
});

test('a file rebuilds the collection though its snapshot is killed, under writes', async () => {
  const { items, user, name } = await filled(4000, 'x'.repeat(50));
  const job = [name, '--snapshot', '--consumer', 'archive', '--output', 'items.jsonl'];
  for (let kill = 0; kill < 3; kill++) {
    const watch = await user.watch(...job, '--limit', '900');
    await items.updateMany({ _id: { $mod: [500, kill] } }, { $set: { text: `${kill}` } });
    await watch.stop('SIGKILL');
  }
  await user.events(...job, '--until', 'now');
  const mirror = new Mirror();
  for (const event of eventsIn(readFileSync(join(user.home, 'items.jsonl'), 'utf8'))) mirror.apply(event);
  await mirror.expectEqualTo(shared.db);
});

test('a watch needs no right but that to its stream', async () => {
  const node = await ownNode().start();
  const client = await node.connect();
  const admin = client.db('admin');
  await client.db('shop').collection('items').insertOne({ _id: 1 });
  const privileges = [{ resource: { db: 'shop', collection: 'items' }, actions: ['find', 'changeStream'] }];
  await admin.command({ createRole: 'follower', privileges, roles: [] });
  await admin.command({ createUser: 'job', pwd: 'a-long-password', roles: ['follower', 'userAdminAnyDatabase'] });
  const user = new User(node.uri.replace('//', '//job:a-long-password@'));
  expect(
    brief(await user.events('shop.items', '--snapshot', '--consumer', 'job', '--trust-pipe', '--until', 'now')),
  ).toEqual(['copy 1']);
  expect(brief(await user.events('shop.items', '--from-oldest', '--until', 'now'))).toEqual(['insert 1']);
  expect(await user.run('watch', 'shop')).toMatchObject({ code: 6 });
});

test('a terminal shows a bar while the snapshot lasts', async () => {
  const { user, name } = await filled(6000, 'x'.repeat(100));
  // A reader that takes a little and then waits holds the snapshot in its middle.
  const reader = '| while test $(head -c 500000 | wc -c) -gt 0; do sleep 0.1; done';
  const watch = user.inTerminalBefore(reader, 'watch', name, '--snapshot');
  await watch.says(/Copying █+░* \d+% of 6,000 documents/, 'stdout');
  await watch.says(/The snapshot is complete/, 'stdout');
});
