import { setTimeout as sleep } from 'node:timers/promises';
import type { MongoClient } from 'mongodb';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { TestNode } from '../support/node.js';
import { VerifyRun } from '../support/verify.js';

let node: TestNode;
let client: MongoClient;
let run: VerifyRun;

beforeEach(async () => {
  node = await TestNode.start();
  client = await node.connect();
});

afterEach(async () => {
  run?.process.kill('SIGKILL');
  await node.dispose();
});

const databases = async () => (await client.db().admin().listDatabases()).databases.map(({ name }) => name);
const scratchDatabases = async () => (await databases()).filter((name) => name.startsWith('tesela_verify_'));

test('passes on one node, and leaves only what was there', async () => {
  await client.db('shop').collection('orders').insertOne({ _id: 1 });
  const before = await databases();
  run = new VerifyRun(node.uri, ['--duration', '3s', '--seed', '7']);
  const { code, stdout, stderr } = await run.result;
  expect(stderr).toContain('Verifying for 3s with seed 7.');
  expect(stdout).toMatch(/^Checked [\d,]+ writes, .*\nRead the whole stream on n1\.\nPassed: /s);
  expect(code).toBe(0);
  expect(await databases()).toEqual(before);
});

test('rides out kill -9 and a freeze of its node', async () => {
  run = new VerifyRun(node.uri, ['--duration', '10m', '--json']);
  await run.underLoad(client);
  await node.stop('SIGKILL');
  await node.start();
  await run.underLoad(client);
  node.process.kill('SIGSTOP');
  await sleep(3000);
  node.process.kill('SIGCONT');
  await run.underLoad(client);
  const { counts } = await run.finish(['n1']);
  expect(counts.unknownWrites).toBeGreaterThan(0);
  expect(await scratchDatabases()).toEqual([]);
});

test.each([[[]], [['--json']]])('fails with the offending event when money appears, given %j', async (flags) => {
  run = new VerifyRun(node.uri, ['--duration', '10m', ...flags]);
  const database = await run.underLoad(client);
  await database.collection('accounts').updateOne({ _id: 0 }, { $inc: { balance: 1_000_000 }, $set: { forged: true } });
  run.process.kill('SIGINT');
  const { code, stdout, stderr } = await run.result;
  expect(code).toBe(1);
  expect(stderr).toMatch(/Error: Verification failed with \d+ findings\./);
  if (flags.length === 0) expect(stdout).toMatch(/^conservation: .* by 1000000\.\n {2}\{"_id".*"forged":true/m);
  else {
    const { passed, violations } = JSON.parse(stdout);
    const [event] = violations.find(({ guarantee }) => guarantee === 'conservation').events;
    expect([passed, event.updateDescription.updatedFields.forged]).toEqual([false, true]);
  }
  expect(await scratchDatabases()).toEqual([]);
});

test('checks what has run and drops its database when interrupted', async () => {
  run = new VerifyRun(node.uri, ['--duration', '1h']);
  await run.underLoad(client);
  run.process.kill('SIGINT');
  expect(await run.result).toMatchObject({ code: 130, stdout: expect.stringContaining('Read the whole stream on n1') });
  expect(await scratchDatabases()).toEqual([]);
});

test.each([
  [['--duration', '30'], 'has no unit'],
  [['--duration', '0s'], 'too short'],
  [['--seed', 'abc'], 'integer'],
])('refuses %j', async (flags, message) => {
  run = new VerifyRun(node.uri, flags);
  expect(await run.result).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining(message) });
});

test('says that a stopped node is unreachable', async () => {
  await node.stop();
  run = new VerifyRun(`${node.uri.replace(/\/?$/, '')}/?serverSelectionTimeoutMS=200`, []);
  expect(await run.result).toMatchObject({ code: 3, stdout: '' });
});
