import { execFileSync, spawn } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { gunzipSync } from 'node:zlib';
import { Webhook } from 'standardwebhooks';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { findOnPath, obtainPackage } from '../../scripts/debian.js';
import { eventsIn, keysOf, User } from '../cli/run.js';
import { contentsOf, linesIn, Receiver } from '../delivery/support.js';
import { ownNode, sharedNode } from '../node/harness.js';
import { TestPostgres } from '../support/postgres.js';
import { examplesOf, start } from './examples.js';

const shared = sharedNode();
const ORDERS = [
  { _id: 1, status: 'paid' },
  { _id: 2, status: 'refunded' },
  { _id: 3, status: 'paid' },
];

beforeAll(() => shared.client.db('shop').collection('orders').insertMany(ORDERS));

const codeOf = (section, language = 'sh') =>
  examplesOf('guides/delivery.md').find((example) => example.section === section && example.language === language).code;

/** Runs a section's recipe until it has caught up. Its last line is the watch. */
async function follow(section, env = {}, user = new User(shared.node.uri)) {
  Object.assign(user.env, env);
  const { code, stderr } = await user.shell(`${codeOf(section).trimEnd()} --until now`).ended;
  expect(code, stderr).toBe(0);
  return user;
}

test('a program gets the orders, and a seek gives them again', async () => {
  const user = await follow('A program');
  expect((await user.shell(codeOf('Rewinding and skipping')).ended).code).toBe(0);
  await follow('A program', {}, user);
  const archive = gunzipSync(readFileSync(join(user.home, 'orders.jsonl.gz'))).toString();
  expect(keysOf(eventsIn(archive))).toEqual([1, 2, 3, 1, 2, 3]);
});

test("a webhook's receiver verifies its batch", async () => {
  const receiver = await new Receiver().start();
  const user = await follow('A webhook', { HOOK_URL: receiver.url });
  const [{ headers, body }] = receiver.requests;
  const secret = readFileSync(join(user.home, 'hook.secret'), 'utf8');
  const code = `${codeOf('A webhook', 'js').replace(/^import .*/, '')} return eventsOf(secret, headers, body);`;
  expect(keysOf(await start(code, { Webhook, secret, headers, body }).finished)).toEqual([1, 2, 3]);
});

test("kcat puts the orders in a topic of librdkafka's mock cluster", { timeout: 600_000 }, async () => {
  const { root = '/', env = {} } = findOnPath('kcat') ? {} : obtainPackage('kcat');
  const kcat = findOnPath('kcat') ?? join(root, 'usr/bin/kcat');
  // The mock cluster lives inside a client, which ignores the broker that it is given.
  const flags = ['-P', '-b', '127.0.0.1:1', '-t', 'idle', '-X', 'test.mock.num.brokers=1'];
  const cluster = spawn(kcat, flags, { env });
  onTestFinished(() => void cluster.kill('SIGKILL'));
  let brokers: string;
  for await (const line of createInterface(cluster.stderr)) {
    brokers = /replaced with (\S+)/.exec(line)?.[1];
    if (brokers) break;
  }

  await follow('Kafka', { ...env, BROKERS: brokers, PATH: `${process.env.PATH}:${join(root, 'usr/bin')}` });
  const messages = execFileSync(kcat, ['-C', '-b', brokers, '-t', 'orders', '-e', '-q'], { env, encoding: 'utf8' });
  expect(eventsIn(messages).map(({ fullDocument }) => fullDocument)).toEqual(ORDERS);
});

test('PostgreSQL can count the orders', { timeout: 600_000 }, async () => {
  const postgres = await TestPostgres.start();
  onTestFinished(() => postgres.dispose());
  await follow('PostgreSQL', { POSTGRES_URL: postgres.url });
  expect(await postgres.rows(codeOf('PostgreSQL', 'sql'))).toContainEqual({ status: 'paid', count: '2' });
});

test('another Tesela has the orders', async () => {
  const spare = await ownNode().start();
  await follow('MongoDB or another Tesela', { SPARE_URL: spare.uri });
  expect(await contentsOf((await spare.connect()).db('shop'))).toEqual(await contentsOf(shared.client.db('shop')));
});

test('the order that a handler rejects is set aside', async () => {
  const user = await follow('When delivery fails');
  expect([keysOf(linesIn(user, 'accepted.jsonl')), keysOf(linesIn(user, 'rejected.jsonl'))]).toEqual([[1, 3], [2]]);
});
