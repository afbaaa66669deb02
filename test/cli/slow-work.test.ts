import { MinKey } from 'mongodb';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { SlowLog } from '../../src/daemon/statistics/slow-log.js';
import { failureOf, sharedNode, times } from '../node/harness.js';
import { TestCluster } from '../support/cluster.js';
import { User } from './run.js';

const shared = sharedNode(['--metrics-port', '0']);

const SECRET = 'hunter2';
const ENDLESS = [
  { $match: { n: { $gte: 0 } } },
  ...times(3, () => [{ $set: { n: { $range: [0, 1000] } } }, { $unwind: '$n' }]).flat(),
  { $count: 'n' },
];

const tesela = (...args) => new User(shared.node.uri).run(...args);

async function load(db = shared.db) {
  const orders = db.collection('orders');
  await orders.insertMany(times(50, (n) => ({ _id: n, n, status: n % 10, note: SECRET })));
  await orders.createIndex({ status: 1 });
  return orders;
}

/** The line for the command with this comment. The log takes so many lines a second, so it may need several tries. */
async function slowLineOf(work, command, node = shared.node) {
  const comment = `${shared.db.databaseName} ${command}`;
  const lines = () =>
    node.log
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  const find = () => lines().find((line) => line.comment === comment && line.command === command);
  await expect.poll(() => find() ?? work({ comment }).then(find), { interval: 200 }).toBeDefined();
  return find();
}

beforeAll(() =>
  shared.client.db('admin').command({ setClusterParameter: { teselaSlowOperation: { milliseconds: 0 } } }),
);

test('a slow command is logged with its plan and counts, and with no value of a document', async () => {
  const orders = await load();
  const scan = (options) => orders.find({ note: SECRET, n: { $in: [1, 2, 3] } }, options).toArray();
  const update = (options) => orders.updateMany({ status: 3 }, { $inc: { n: 1 }, $set: { note: SECRET } }, options);
  const twin = (options) => failureOf(orders.insertMany([{ _id: SECRET }, { _id: SECRET }], options));

  expect(await slowLineOf(scan, 'find')).toMatchObject({
    msg: 'slow operation',
    ns: orders.namespace,
    durationMs: expect.any(Number),
    shape: '{filter: {note: ?, n: {$in: [?, ?, and 1 more]}}}',
    plan: 'COLLSCAN',
    examined: 50,
    returned: 3,
  });
  expect(await slowLineOf(update, 'update')).toMatchObject({ plan: 'IXSCAN { status: 1 }', examined: 5, modified: 5 });
  expect(await slowLineOf(twin, 'insert')).toMatchObject({ writeErrors: 1 });
  expect(shared.node.log).not.toContain(SECRET);
});

test('a getMore is logged with the query that it continues, and names stay text', async () => {
  const orders = await load();
  const filter = { status: { $lt: 3 }, '\x9b2J': null };
  const line = await slowLineOf((options) => orders.find(filter, { batchSize: 10, ...options }).toArray(), 'getMore');

  expect(line).toMatchObject({
    shape: '{filter: {status: {$lt: ?}, %C2%9B2J: ?}}',
    plan: 'IXSCAN { status: 1 }',
    returned: 5,
  });
});

test('the log takes twenty lines a second, and says how many it left out', () => {
  const lines = [];
  const log = new SlowLog({ info: (fields) => lines.push(fields) });
  for (const nowMs of [...times(50, (at) => at), 1000]) log.add(nowMs, () => ({}));

  expect([log.count, lines.length, lines.at(-1)]).toEqual([51, 21, { skipped: 30 }]);
});

test('op list shows a running command, and op kill stops it', async () => {
  const orders = await load();
  const waiting = orders.watch([], { maxAwaitTimeMS: 100_000 });
  onTestFinished(() => waiting.close());
  waiting.next().catch(() => {});
  const failure = failureOf(orders.aggregate(ENDLESS, { comment: 'report' }).next());
  const list = async (...flags) => (await new User(shared.node.uri).json('op', 'list', ...flags)).operations;

  await expect.poll(async () => (await list('--all')).map(({ state }) => state).sort()).toEqual(['running', 'waiting']);
  const operations = await list();
  expect(operations).toMatchObject([
    { command: 'aggregate', namespace: orders.namespace, plan: 'COLLSCAN', examined: 50, comment: 'report' },
  ]);
  expect(await list('--longer-than', '1h')).toEqual([]);
  const [{ id }] = operations;
  expect(await tesela('op', 'kill', id)).toMatchObject({ code: 0, stdout: `Killed the command ${id}.\n` });
  expect(await failure).toMatchObject({ code: 11601 });
  expect(await tesela('op', 'kill', id)).toMatchObject({ code: 1, stderr: expect.stringContaining('is not running') });
  expect(await tesela('op', 'kill', '12')).toMatchObject({ code: 2 });
});

test('metrics have the latency of each command and the errors by their code', async () => {
  const orders = await load();
  await orders.distinct('n');
  await failureOf(orders.distinct('n', { n: { $size: 'x' } }));
  await failureOf(shared.db.command({ nonsense: 1 }));
  const text = await (await fetch(/"url":"(.*?)"/.exec(shared.node.log)[1])).text();

  expect(text.split('\n')).toEqual(
    expect.arrayContaining([
      'tesela_command_duration_seconds_bucket{command="distinct",le="60"} 2',
      'tesela_command_duration_seconds_count{command="distinct"} 2',
      'tesela_command_failures_total{command="distinct"} 1',
      'tesela_errors_total{code="CommandNotFound"} 1',
      'tesela_under_replicated{kind="range"} 0',
    ]),
  );
  expect(text).not.toContain('nonsense');
});

test('slow-op can be switched off', async () => {
  expect(await tesela('config', 'set', 'slow-op', 'off')).toMatchObject({ code: 0 });
  await shared.db.collection('orders').findOne({}, { comment: 'unlogged' });
  expect(await tesela('config', 'set', 'slow-op', '0ms')).toMatchObject({ code: 0 });
  await slowLineOf((options) => shared.db.collection('orders').findOne({}, options), 'find');

  expect(shared.node.log).not.toContain('unlogged');
});

test("in a cluster, a write is logged with its leader's plan, and any node lists and kills", async () => {
  const cluster = await TestCluster.start({ size: 2 });
  onTestFinished(() => cluster.dispose());
  const [leader, gateway] = cluster.nodes;
  const orders = await load((await gateway.connect()).db('shop'));
  const operator = new User(leader.uri);
  await operator.json('config', 'set', 'balancer', 'off');
  await cluster.command({ moveRange: orders.namespace, min: { _id: new MinKey() }, toShard: leader.id });
  await operator.json('config', 'set', 'slow-op', '0ms');
  const update = (options) => orders.updateMany({ status: 3 }, { $inc: { n: 1 } }, options);

  expect(await slowLineOf(update, 'update', gateway)).toMatchObject({ plan: 'IXSCAN { status: 1 }', examined: 5 });
  const failure = failureOf(orders.aggregate(ENDLESS).next());
  const list = async () => (await operator.json('op', 'list')).operations;
  await expect.poll(list).toMatchObject([{ node: gateway.id, plan: 'COLLSCAN' }]);
  await operator.json('op', 'kill', (await list())[0].id);
  expect(await failure).toMatchObject({ code: 11601 });
});
