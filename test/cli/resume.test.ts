import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Db } from 'mongodb';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { fillBareFlags } from '../../src/cli/watch/flags.js';
import { TestNode } from '../support/node.js';
import { eventsIn, keysOf, User } from './run.js';

let node: TestNode;
let shop: Db;

beforeAll(async () => {
  node = await TestNode.start();
  shop = (await node.connect()).db('shop');
});
afterAll(() => node.dispose());

const insert = (name, ...keys) => shop.collection(name).insertMany(keys.map((_id) => ({ _id })));
const tokenIn = (path) => JSON.parse(readFileSync(path, 'utf8'))._data;

async function ownNode(...flags) {
  const own = await TestNode.start(flags);
  onTestFinished(() => own.dispose());
  return { own, orders: (await own.connect()).db('shop').collection('orders') };
}

test('a bare --resume-after gives exactly what the last watch did not', async () => {
  const user = new User(node.uri);
  const watch = await user.watch('shop.bare');
  await insert('bare', 1);
  const [seen] = await watch.prints(1);
  const { code, stderr } = await watch.stop();
  expect(code).toBe(130);
  expect(/token is (\w+)/.exec(stderr)[1] >= seen._id._data).toBe(true);

  await insert('bare', 2, 3, 4);
  expect(keysOf(await user.events('shop.bare', '--resume-after', '--limit', '2'))).toEqual([2, 3]);
  expect(keysOf(await user.events('--limit', '1', '--resume-after', 'shop.bare'))).toEqual([4]);
  expect(fillBareFlags(['--user', 'ana', '--resume-after', 'shop.bare'])).toHaveLength(5);
});

test('a watch that is killed before any event has still saved where it began', async () => {
  const user = new User(node.uri);
  await (await user.watch('shop.killed')).stop('SIGKILL');
  await insert('killed', 1);
  expect(keysOf(await user.events('shop.killed', '--resume-after', '--limit', '1'))).toEqual([1]);
});

test('a position belongs to one namespace on one cluster, and without one a resume fails', async () => {
  const user = new User(node.uri);
  const { own } = await ownNode();
  await (await user.watch('shop.mine')).stop();

  for (const args of [['shop.other'], ['shop'], ['shop.mine', '--uri', own.uri]]) {
    const result = await user.run('watch', ...args, '--resume-after');
    expect(result).toEqual({ code: 1, stdout: '', stderr: expect.stringContaining('No position is saved') });
  }
});

test('a token is taken in place, after = and from a file', async () => {
  const user = new User(node.uri);
  await insert('pasted', 1, 2, 3);
  const { stdout } = await user.run('watch', 'shop.pasted', '--from-oldest', '--limit', '2');
  const [, event] = eventsIn(stdout);
  writeFileSync(join(user.home, 'events.jsonl'), `\ufeff${stdout.replaceAll('\n', '\r\n')}`);

  const forms = [
    ['--resume-after', JSON.stringify(event)],
    [`--resume-after=${event._id._data.toLowerCase()}`],
    ['--start-after', 'events.jsonl'],
  ];
  for (const form of forms) expect(keysOf(await user.events('shop.pasted', ...form, '--limit', '1'))).toEqual([3]);
});

test('the same command line with --checkpoint starts a job and restarts it', async () => {
  const user = new User(node.uri);
  await insert('job', 1, 2);
  const job = () =>
    user.events('shop.job', '--from-oldest', '--trust-pipe', '--checkpoint', 'state/job.json', '--limit', '1');
  expect([keysOf(await job()), keysOf(await job())]).toEqual([[1], [2]]);

  const other = await user.run('watch', 'shop.other', '--trust-pipe', '--checkpoint', 'state/job.json');
  expect([other.code, other.stderr]).toEqual([2, expect.stringContaining('a watch of shop.job')]);
});

test('an idle watch keeps its position fresh', async () => {
  const user = new User(node.uri);
  const path = join(user.home, 'idle.json');
  await user.watch('shop.quiet', '--trust-pipe', '--checkpoint', path);
  const first = tokenIn(path);
  await expect.poll(() => tokenIn(path) > first).toBe(true);
});

test('the position does not pass events that could not be written', async () => {
  const user = new User(node.uri);
  const keys = Array.from({ length: 3000 }, (_, key) => key);
  await insert('blocked', ...keys);
  const watch = user.start('watch', 'shop.blocked', '--from-oldest');
  watch.process.stdout.pause();
  await watch.says('Watching');
  watch.process.once('exit', () => watch.process.stdout.resume());
  expect((await watch.stop()).code).toBe(130);

  const rest = await user.events('shop.blocked', '--resume-after', '--until', 'now');
  expect([...new Set(keysOf([...watch.events, ...rest]))]).toEqual(keys);
});

test.runIf(existsSync('/dev/full'))('a full disk is a failure, and the events are not lost', async () => {
  const user = new User(node.uri);
  await insert('full', 1);
  const { code, stderr } = await user.shell('tesela watch shop.full --from-oldest > /dev/full').ended;
  expect([code, stderr]).toEqual([1, expect.stringContaining('Cannot write to standard output: ENOSPC')]);
  expect(keysOf(await user.events('shop.full', '--resume-after', '--limit', '1'))).toEqual([1]);
});

test.each([
  ['a newer format', '{"teselaPosition": 2, "_data": "826B37819D000000022B"}', /newer Tesela/],
  ['events', '{"_id": {"_data": "826B37819D000000022B"}, "operationType": "insert"}\n', /not a checkpoint/],
  ['something else', 'notes', /holds no resume token/],
])('a checkpoint file that holds %s is refused untouched', async (_, content, message) => {
  const user = new User(node.uri);
  const path = join(user.home, 'file');
  writeFileSync(path, content);
  expect((await user.run('watch', 'shop.orders', '--trust-pipe', '--checkpoint', path)).stderr).toMatch(message);
  expect(readFileSync(path, 'utf8')).toBe(content);
});

test.each([
  [[], ['drop', 'invalidate']],
  [['--op', 'insert'], []],
])('a drop ends `watch %j` with 5, and only --start-after crosses it', async (flags, operations) => {
  const user = new User(node.uri);
  await insert('dropped', 'old');
  const watch = await user.watch('shop.dropped', ...flags);
  await shop.dropCollection('dropped');
  expect((await watch.ended).code).toBe(5);
  expect(watch.events.map((event) => event.operationType)).toEqual(operations);

  await insert('dropped', flags.length);
  const refused = await user.run('watch', 'shop.dropped', '--resume-after');
  expect([refused.code, refused.stderr]).toEqual([5, expect.stringContaining('--start-after')]);
  expect(keysOf(await user.events('shop.dropped', '--start-after', '--limit', '1'))).toEqual([flags.length]);
  await shop.dropCollection('dropped');
});

test('a position that has expired ends with 4, and --from-oldest still works', async () => {
  const { own, orders } = await ownNode();
  const user = new User(own.uri);
  await orders.insertMany([{ _id: 1 }, { _id: 2 }]);
  const [event] = await user.events('shop.orders', '--from-oldest', '--limit', '1');
  await user.json('config', 'set', 'history-retention', '1s');

  const resume = () => user.run('watch', 'shop.orders', '--resume-after', event._id._data, '--limit', '1');
  await expect.poll(resume).toEqual({ code: 4, stdout: '', stderr: expect.stringContaining('history-retention') });
  expect((await user.run('watch', 'shop.orders', '--since', '10m')).code).toBe(4);
  await expect.poll(() => user.events('shop.orders', '--from-oldest', '--until', 'now')).toEqual([]);
});

test.each(['SIGTERM', 'SIGKILL'])('a watch rides out a restart after %s', async (signal) => {
  const { own, orders } = await ownNode();
  const watch = await new User(own.uri).watch('shop.orders');
  await orders.insertOne({ _id: 1 });
  await own.stop(signal);
  await watch.says('Reconnecting');
  await own.start();
  await orders.insertOne({ _id: 2 });
  expect(keysOf(await watch.prints(2))).toEqual([1, 2]);
});

test('a node that stays away ends a watch with 3, and so does one that was never there', async () => {
  const { own } = await ownNode();
  const user = new User(own.uri);
  const watch = await user.watch('shop.orders', '--retry-for', '100ms');
  await own.stop('SIGKILL');

  const [lost, absent, status] = await Promise.all([watch.ended, user.run('watch'), user.run('status', '--json')]);
  expect([lost.code, lost.stderr]).toEqual([3, expect.stringContaining('No node has served')]);
  for (const result of [absent, status]) {
    expect(result).toEqual({ code: 3, stdout: '', stderr: expect.stringContaining('tesela start') });
  }
});

test('a node that opens streams but fails every read is given up on too', async () => {
  const { own, orders } = await ownNode('--test-commands');
  const watch = await new User(own.uri).watch('shop.orders', '--retry-for', '1s');
  const data = { failCommands: ['getMore'], errorCode: 6, errorLabels: ['ResumableChangeStreamError'] };
  await orders.db.admin().command({ configureFailPoint: 'failCommand', mode: 'alwaysOn', data });
  expect((await watch.ended).code).toBe(3);
});
