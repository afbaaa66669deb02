import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { User } from '../cli/run.js';
import { ownNode, seededRandom, times } from '../node/harness.js';
import { inTransaction } from '../streams/support.js';
import { TestCluster } from '../support/cluster.js';
import { TestPostgres } from '../support/postgres.js';
import { contentsOf, linesIn, Receiver, tablesOf } from './support.js';

const ROUNDS = Number(process.env.TESELA_DELIVERY_ROUNDS ?? 1);
const SEED = Number(process.env.TESELA_DELIVERY_SEED ?? 1 + (Date.now() % 1_000_000));
const ACCOUNTS = 8;

/** Transfers keep the total at 0, so half a transaction shows. Counters show an update that is lost. */
async function writeSomething(client, random) {
  const db = client.db('shop');
  const [accounts, items] = [db.collection('accounts'), db.collection('items')];
  const _id = random(100);
  const pay = (amount, session) =>
    accounts.updateOne({ _id: random(ACCOUNTS) }, { $inc: { cents: amount } }, { session });
  const writes = [
    () => inTransaction(client, (session) => pay(_id + 1, session).then(() => pay(-_id - 1, session))),
    () => items.updateOne({ _id }, { $inc: { 'seen.times': 1 }, $push: { log: random(9) } }, { upsert: true }),
    () => items.updateMany({ _id: { $mod: [10, _id % 10] } }, { $inc: { count: 1 } }),
    () => items.deleteOne({ _id }),
    () => db.collection('draft').insertOne({}),
    () => (_id < 10 ? db.renameCollection('draft', 'final', { dropTarget: true }) : undefined),
    () => (_id < 5 ? db.dropCollection('final') : undefined),
  ];
  await writes[random(writes.length)]();
}

/** Without the repeats that delivery at least once allows. */
const firstSights = (events) => [...new Set(events.map(({ eventId }) => eventId))];

test(`no destination misses a change when watches, destinations and nodes are killed (seed ${SEED})`, {
  timeout: 600_000 * ROUNDS,
}, async () => {
  const random = seededRandom(SEED);
  const [cluster, postgres, target] = await Promise.all([TestCluster.start(), TestPostgres.start(), ownNode().start()]);
  onTestFinished(() => Promise.all([cluster.dispose(), postgres.dispose()]));
  const [client, copy, receiver] = await Promise.all([cluster.connect(), target.connect(), new Receiver().start()]);
  const shop = client.db('shop');
  await shop.collection('accounts').insertMany(times(ACCOUNTS, (_id) => ({ _id, cents: 0 })));

  const user = new User(cluster.uri);
  const handler = 'test $(($$ % 7)) = 0 && kill -9 $$; cat >> handled';
  const lines = [
    ['--snapshot', '--to', postgres.url, '--consumer', 'tables'],
    // The second copy stands by.
    ['--snapshot', '--to', postgres.url, '--consumer', 'tables'],
    ['--snapshot', '--to', target.uri],
    ['--from-oldest', '--to', receiver.url, '--consumer', 'hooks'],
    ['--from-oldest', '--exec', handler, '--checkpoint', 'handler.json'],
  ].map((flags) => ['shop', '--batch', '5', ...flags]);
  const startWatch = (line) => user.start('watch', ...line).says(/Watching|Standing by/);
  const watches = await Promise.all(lines.map(startWatch));

  let isWriting = true;
  const totals = new Set();
  const repeat = async (work, pauseMs) => {
    for (; isWriting; await sleep(pauseMs)) await work().catch(() => {});
  };
  const sampleTotals = async () => {
    const [{ cents }] = await postgres.rows(
      `SELECT coalesce(sum((doc -> 'cents')::int), 0)::int AS cents FROM shop.accounts`,
    );
    totals.add(`PostgreSQL ${cents}`);
    const accounts = await copy
      .db('shop')
      .collection('accounts')
      .find({}, { readConcern: { level: 'snapshot' } })
      .toArray();
    totals.add(`Tesela ${accounts.reduce((sum, account) => sum + account.cents, 0)}`);
  };
  const background = Promise.all([repeat(() => writeSomething(client, random), 15), repeat(sampleTotals, 250)]);

  const killWatch = async (at) => {
    const { code, stderr } = await watches[at].stop('SIGKILL');
    expect(code, stderr).toBe(null);
    watches[at] = await startWatch(lines[at]);
  };
  const faults = [
    ...times(lines.length, (at) => () => killWatch(at)),
    () => postgres.crash().then(() => postgres.start()),
    () => target.stop('SIGKILL').then(() => target.start()),
    () => sleep(300, receiver.stop()).then(() => receiver.start()),
    // The first node is the one that a new watch chooses.
    ...[0, 1 + random(2)].map(
      (at) => () => cluster.nodes[at].stop('SIGKILL').then(() => cluster.restart(cluster.nodes[at])),
    ),
  ];
  try {
    for (let round = 0; round < ROUNDS; round++) {
      for (const left = [...faults]; left.length > 0; await sleep(random(400)))
        await left.splice(random(left.length), 1)[0]();
    }
  } finally {
    isWriting = false;
    await background;
  }

  const source = await contentsOf(shop);
  const all = firstSights(await user.events('shop', '--from-oldest', '--until', 'now', '--exec', 'cat'));
  const patiently = { timeout: 120_000, interval: 500, message: watches.map(({ stderr }) => stderr).join('\n') };
  expect(all.length).toBeGreaterThan(100);
  await expect.poll(() => tablesOf(postgres, 'shop'), patiently).toEqual(source);
  await expect.poll(() => contentsOf(copy.db('shop')), patiently).toEqual(source);
  await expect.poll(() => firstSights(receiver.accepted), patiently).toEqual(all);
  await expect.poll(() => firstSights(linesIn(user, 'handled')), patiently).toEqual(all);
  expect([...totals].sort()).toEqual(['PostgreSQL 0', 'Tesela 0']);
});
