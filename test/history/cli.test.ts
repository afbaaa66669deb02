import { stripVTControlCharacters } from 'node:util';
import { beforeAll, expect, test } from 'vitest';
import { eventsIn, User } from '../cli/run.js';
import { setParameter, sharedNode, times } from '../node/harness.js';

const shared = sharedNode();
beforeAll(() => setParameter(shared.client, { teselaImages: { enabled: true } }));

async function openShop() {
  const client = await shared.node.connect({ appName: 'billing\u001b[31m' });
  const orders = client.db(shared.db.databaseName).collection('orders');
  return { orders, name: orders.namespace, user: new User(shared.node.uri) };
}

test('`history` lists each operation once, with all that it changed, oldest first', async () => {
  const { orders, name, user } = await openShop();
  await orders.insertMany(times(9000, (_id) => ({ _id })));
  await orders.updateMany({}, { $set: { paid: true } }, { comment: 'oops' });
  for (const _id of [1, 2, 3, 4]) await orders.deleteOne({ _id });
  await orders.drop();
  const list = async (...flags) =>
    (await user.json('history', name, ...flags)).operations.map(({ command, documents }) => `${command} ${documents}`);

  const deletes = times(4, () => 'delete 1');
  expect(await list()).toEqual(['insert 9000', 'update 9000', ...deletes, 'drop 0']);
  expect(await list('--limit', '2')).toEqual(['delete 1', 'drop 0']);
  expect(await list('--min-documents', '5000', '--limit', '1', '--since', '9d')).toEqual(['update 9000']);
  expect(await list('--by', 'nobody')).toEqual([]);
  const { stdout } = await user.run('history', name, '--command', 'update');
  expect(stdout.trimEnd().split('\t').slice(2)).toEqual(['', 'billing\\u001b[31m', 'update', name, '9000', 'oops']);
});

test("`history --id` gives one document's changes across a drop, as events or as diffs", async () => {
  const { orders, name, user } = await openShop();
  await orders.insertMany([{ _id: 'a', total: 1 }, { _id: 'b' }]);
  await orders.updateMany({}, { $set: { total: 2 } });
  await orders.drop();
  await orders.insertOne({ _id: 'a', total: 3 });

  const events = eventsIn((await user.run('history', name, '--id', 'a', '--json')).stdout);
  expect(events.map(({ origin, documentKey }) => `${origin.command} ${documentKey._id}`)).toEqual([
    'insert a',
    'update a',
    'insert a',
  ]);
  const screen = stripVTControlCharacters((await user.inTerminal('history', name, '--id', 'a').ended).stdout);
  expect(screen).toMatch(/- total: 1\s+\+ total: 2\s+\S+ +drop /);
  expect((await user.run('history', '--id', 'a')).code).toBe(2);
});

test('`undo` asks first, and exits with 1 if it leaves a document alone', async () => {
  const { orders, name, user } = await openShop();
  await orders.insertMany(times(3, (_id) => ({ _id, total: _id })));
  await orders.updateMany({}, { $set: { total: -1 } });
  const { operation } = (await user.json('history', name)).operations.at(-1);
  await orders.updateOne({ _id: 2 }, { $set: { total: 7 } });
  const totals = async () => (await orders.find().toArray()).map(({ total }) => total);

  expect(await user.run('undo', operation)).toMatchObject({
    code: 2,
    stdout: expect.stringContaining('change 2 documents back'),
  });
  expect(await totals()).toEqual([-1, -1, 7]);
  const asking = await user.inTerminal('undo', ` "${operation.toUpperCase()}"`).says('Undo it?', 'stdout');
  asking.process.stdin.write('y\n');
  expect(await asking.ended).toMatchObject({
    code: 1,
    stdout: expect.stringContaining(`${name} _id: 2: it has been changed`),
  });
  expect(await totals()).toEqual([0, 1, 7]);
});

test('`watch --live` is events in a pipe, and on a terminal a table that marks what changes', async () => {
  const { orders, name, user } = await openShop();
  await orders.insertMany(times(3, (_id) => ({ _id, status: _id < 2 ? 'open' : 'paid', total: 10 * _id })));
  const live = ['--live', '{status: "open"}'];
  const events = await user.events(name, ...live, '--until', 'now');
  expect(events.map((event) => event.live ?? event.operationType)).toEqual(['enter', 'enter', 'endOfSnapshot']);

  user.env.NO_COLOR = '1';
  const table = await user.inTerminal('watch', name, ...live).says(/ {2}1 +open +10/, 'stdout');
  await orders.updateOne({ _id: 2 }, { $set: { status: 'open' } });
  await orders.updateOne({ _id: 1 }, { $set: { total: 11 } });
  await orders.deleteOne({ _id: 0 });
  for (const row of [/- 0 +open +0/, /~ 1 +open +11/, /\+ 2 +open +20/]) await table.says(row, 'stdout');

  const [inserted] = await user.events(name, '--origin', '--from-oldest', '--limit', '1');
  expect(inserted.origin.command).toBe('insert');
});
