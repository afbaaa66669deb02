import {
  appendFileSync,
  existsSync,
  readdirSync,
  readFileSync,
  renameSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Db } from 'mongodb';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { readEnding } from '../../src/cli/delivery/destinations/file/event-lines.js';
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

/** A job that writes one collection's events to a file in its user's home. */
function job(name) {
  const user = new User(node.uri);
  const path = join(user.home, 'events.jsonl');
  const args = [`shop.${name}`, '--output', 'events.jsonl'];
  const keys = () => keysOf(eventsIn(readFileSync(path, 'utf8')));
  const catchUp = async (...flags) => {
    expect(await user.events(...args, '--until', 'now', ...flags)).toEqual([]);
    return keys();
  };
  return { user, path, args, keys, catchUp };
}

test('a file holds each event once after twenty kills, under writes, splits and a killed node', async () => {
  const { user, path, args, catchUp } = job('kills');
  const orders = shop.collection('kills');
  await (await user.watch(...args)).stop('SIGKILL');
  let written = 0;
  const writeSome = async () => {
    await orders.insertMany(Array.from({ length: 100 }, () => ({ _id: written++, text: 'ñ'.repeat(200) })));
    await sleep(20);
  };

  for (let kill = 0; kill < 20; kill++) {
    await writeSome();
    const before = statSync(path).size;
    const watch = user.start('watch', ...args);
    if (kill % 5 === 0) await shop.client.db('admin').command({ split: 'shop.kills', middle: { _id: written - 50 } });
    if (kill === 10) {
      await watch.says('Watching');
      await node.stop('SIGKILL');
      await node.start();
      await shop.command({ ping: 1 }).catch(() => {});
    }
    // Every fourth dies while it starts, and the others while they write.
    do await writeSome();
    while (kill % 4 !== 3 && statSync(path).size <= before && watch.process.exitCode === null);
    expect((await watch.stop('SIGKILL')).code, watch.stderr).toBe(null);
    // A kill seldom lands inside a write, so some are made to have.
    if (kill % 3 === 0) writeFileSync(path, readFileSync(path).subarray(0, -1 - kill * 37));
  }

  expect(await catchUp()).toEqual(Array.from({ length: written }, (_, key) => key));
  expect(readdirSync(user.home).sort()).toEqual(['.events.jsonl.lock', '.events.jsonl.position', 'events.jsonl']);
});

test('the file alone is a checkpoint, and wins over a start that it has passed', async () => {
  const { user, path, args, catchUp } = job('alone');
  await insert('alone', 1, 2, 3);
  const [first, second] = await user.events('shop.alone', '--from-oldest', '--limit', '2');
  writeFileSync(path, `\ufeff${JSON.stringify(first)}\r\n${JSON.stringify(second)}`);

  expect((await user.run('watch', ...args, '--resume-after', first._id._data, '--limit', '1')).code).toBe(0);
  writeFileSync(path, readFileSync(path, 'utf8').slice(1));
  await insert('alone', 4);
  expect(await catchUp('--from-oldest')).toEqual([1, 2, 3, 4]);
});

test('a file that was moved away starts afresh, or with --resume-after where it had got to', async () => {
  const { path, catchUp } = job('rotated');
  await insert('rotated', 1);
  await catchUp('--from-oldest');
  renameSync(path, `${path}.1`);
  await insert('rotated', 2);
  expect(await catchUp('--resume-after')).toEqual([2]);
  renameSync(path, `${path}.2`);
  expect(await catchUp('--from-oldest')).toEqual([1, 2]);
});

test('a second writer is kept out, under any name of the file, and so is another namespace', async () => {
  const { user, path, args, keys } = job('shared');
  const first = await user.watch(...args);
  symlinkSync(path, join(user.home, 'link'));
  const second = await user.run('watch', 'shop.shared', '--output', 'link');
  expect(second).toMatchObject({ code: 1, stderr: expect.stringContaining('Another watch is writing to link') });
  await insert('shared', 1);
  await expect.poll(keys).toEqual([1]);
  await first.stop();

  appendFileSync(path, '{"_id"');
  const before = readFileSync(path, 'utf8');
  const other = await user.run('watch', 'shop.other', '--output', path);
  expect(other).toMatchObject({ code: 2, stderr: expect.stringContaining('a watch of shop.shared') });
  expect(readFileSync(path, 'utf8')).toBe(before);
});

test('a file is continued after its last event has left history', async () => {
  const own = await TestNode.start();
  try {
    const client = await own.connect();
    const admin = client.db('admin');
    const { user, path, args, keys, catchUp } = job('quiet');
    user.env.TESELA_URI = own.uri;
    const watch = await user.watch(...args);
    await client.db('shop').collection('quiet').insertOne({ _id: 1 });
    await expect.poll(keys).toEqual([1]);
    const { t } = eventsIn(readFileSync(path, 'utf8'))[0].clusterTime.$timestamp;
    await admin.command({ setClusterParameter: { teselaHistoryRetention: { seconds: 3 } } });
    await expect.poll(async () => (await admin.command({ teselaStatus: 1 })).history.oldestTime.t).toBeGreaterThan(t);
    await admin.command({ setClusterParameter: { teselaHistoryRetention: { seconds: 3600 } } });
    await client.db('shop').collection('other').insertOne({});
    const floor = (await admin.command({ teselaStatus: 1 })).history.oldestTime.t;
    const saved = () => JSON.parse(readFileSync(join(user.home, '.events.jsonl.position'), 'utf8'))._data;
    await expect.poll(() => Number.parseInt(saved().slice(2, 10), 16)).toBeGreaterThan(floor);
    await watch.stop('SIGKILL');
    await client.db('shop').collection('quiet').insertOne({ _id: 2 });
    expect(await catchUp()).toEqual([1, 2]);
  } finally {
    await own.dispose();
  }
});

test('a file of something else is refused as it is, and none is made without a cluster', async () => {
  const { user, path, args } = job('refused');
  expect((await user.run('watch', ...args, '--uri', 'mongodb://')).code).toBe(2);
  expect(existsSync(path)).toBe(false);
  writeFileSync(path, 'my notes');
  expect(await user.run('watch', ...args)).toMatchObject({ code: 2, stderr: expect.stringContaining('does not end') });
  expect(readFileSync(path, 'utf8')).toBe('my notes');
});

const TOKEN = `82${'AB'.repeat(35)}`;
const EVENT = JSON.stringify({ _id: { _data: TOKEN }, text: 'x'.repeat(100_000) });

test.for([
  ['nothing', '', { token: undefined, bytes: 0, isTorn: false }],
  ['blank lines', `${EVENT}\r\n\r\n \n`, { token: TOKEN, bytes: EVENT.length, isTorn: false }],
  ['zeros', `${EVENT}\n{"_i\0\0\0`, { token: TOKEN, bytes: EVENT.length, isTorn: true }],
  ['a long torn line', `${EVENT}\n${EVENT.slice(0, -1)}`, { token: TOKEN, bytes: EVENT.length, isTorn: true }],
  ['a torn first line', EVENT.slice(0, 30), { token: undefined, bytes: 0, isTorn: true }],
  ['a lone brace', `${EVENT}\n{`, { token: TOKEN, bytes: EVENT.length, isTorn: true }],
  ['carriage returns', `${EVENT}\r${EVENT}\r`, { token: TOKEN, bytes: 2 * EVENT.length + 1, isTorn: false }],
  ['events on one line', `${EVENT},${EVENT}`, undefined],
  ['other JSON', `${EVENT}\n{"name": "x"}`, undefined],
  ['other torn JSON', '{"name": "x', undefined],
  ['two torn lines', `${EVENT}\n{"_id\n{"_id`, undefined],
  ['UTF-16', Buffer.from(`${EVENT}\n`, 'utf16le'), undefined],
])('a file that ends in %s', async ([, content, ending]) => {
  const { path } = job('ending');
  writeFileSync(path, content);
  expect(await readEnding(path).catch(() => undefined)).toEqual(ending);
});
