import { execFileSync, spawn } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { gunzipSync } from 'node:zlib';
import { Webhook } from 'standardwebhooks';
import { expect, onTestFinished, test } from 'vitest';
import { findOnPath, obtainPackage } from '../../scripts/debian.js';
import { eventsIn, keysOf } from '../cli/run.js';
import { contentsOf, Receiver } from '../delivery/support.js';
import { TestPostgres } from '../support/postgres.js';
import { examplesOf, start } from './examples.js';
import { Reader } from './reader.js';

const PAGE = 'guides/delivery.md';
const ORDERS = [
  { _id: 1, status: 'paid' },
  { _id: 2, status: 'refunded' },
  { _id: 3, status: 'paid' },
];

const firstIn = (language) => examplesOf(PAGE).find((example) => example.language === language).code;

/** Starts librdkafka's mock cluster, and gives the variables with which kcat reaches it. */
async function startKafka() {
  const { root = '/', env = {} } = findOnPath('kcat') ? {} : obtainPackage('kcat');
  const kcat = findOnPath('kcat') ?? join(root, 'usr/bin/kcat');
  // The mock cluster lives inside a client, which ignores the broker that it is given.
  const cluster = spawn(kcat, ['-P', '-b', '127.0.0.1:1', '-t', 'idle', '-X', 'test.mock.num.brokers=1'], { env });
  onTestFinished(() => void cluster.kill('SIGKILL'));
  for await (const line of createInterface(cluster.stderr)) {
    const brokers = /replaced with (\S+)/.exec(line)?.[1];
    if (brokers) return { kcat, env: { ...env, BROKERS: brokers } };
  }
  throw new Error('kcat ended before it had named its mock cluster');
}

test('the examples of the delivery page fill each destination', async () => {
  const reader = await Reader.arrive();
  const [, spare, receiver, kafka, postgres] = await Promise.all([
    reader.startNode(),
    reader.startNode(1),
    new Receiver().start(),
    startKafka(),
    TestPostgres.start(),
  ]);
  onTestFinished(() => postgres.dispose());
  Object.assign(reader.user.env, kafka.env, {
    HOOK_URL: receiver.url,
    POSTGRES_URL: postgres.url,
    SPARE_URL: spare.uri,
  });
  reader.write('bin/kcat', `#!/bin/sh\nexec '${kafka.kcat}' "$@"\n`);
  await reader.orders.insertMany(ORDERS);

  await reader.follow(PAGE);

  // The page ends by moving the first delivery back, so its line gives the orders again.
  expect((await reader.type(firstIn('sh')).ended).code).toBe(0);
  const archive = gunzipSync(readFileSync(join(reader.user.home, 'orders.jsonl.gz'))).toString();
  expect(keysOf(eventsIn(archive)), 'the program').toEqual([1, 2, 3, 1, 2, 3]);

  const [{ headers, body }] = receiver.requests;
  const verify = `${firstIn('js').replace(/^import .*/, '')} return eventsOf(secret, headers, body);`;
  const verified = await start(verify, { Webhook, secret: reader.read('hook.secret'), headers, body }).finished;
  expect(keysOf(verified), 'the webhook').toEqual([1, 2, 3]);

  const flags = ['-C', '-b', kafka.env.BROKERS, '-t', 'orders', '-e', '-q'];
  const messages = eventsIn(execFileSync(kafka.kcat, flags, { env: kafka.env, encoding: 'utf8' }));
  expect(
    messages.map(({ fullDocument }) => fullDocument),
    'Kafka',
  ).toEqual(ORDERS);

  expect(await postgres.rows(firstIn('sql'))).toContainEqual({ status: 'paid', count: '2' });
  expect(await contentsOf((await spare.connect()).db('shop'))).toEqual(await contentsOf(reader.client.db('shop')));

  const keysIn = (name) => keysOf(eventsIn(reader.read(name)));
  expect([keysIn('accepted.jsonl'), keysIn('rejected.jsonl')]).toEqual([[1, 3], [2]]);
});
