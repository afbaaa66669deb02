import { type Db, Long } from 'mongodb';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { TestNode } from '../support/node.js';
import { User } from './run.js';

let node: TestNode;
let shop: Db;

beforeAll(async () => {
  node = await TestNode.start();
  shop = (await node.connect()).db('shop');
});
afterAll(() => node.dispose());

const tesela = (...args) => new User(node.uri).run(...args);
const json = (...args) => new User(node.uri).json(...args);
const failure = (code, message) => ({ code, stdout: '', stderr: expect.stringMatching(message) });

describe('config', () => {
  const parameter = async (name) => (await shop.admin().command({ getClusterParameter: name })).clusterParameters[0];

  test('lists the defaults', async () => {
    expect((await tesela('config', 'list')).stdout).toBe(
      'history-retention\t24h\t24h\nimages\toff\toff\nimage-retention\toff\toff\nconsumer-retention\t7d\t7d\nrange-size\t64MiB\t64MiB\nreplicas\t3\t3\nbalancer\ton\ton\nrepair-after\t30s\t30s\nslow-op\t100ms\t100ms\ntopology\trouter\trouter\n',
    );
  });

  test('sets the cluster parameter behind each key', async () => {
    expect((await tesela('config', 'set', 'history-retention', '48h')).stdout).toBe(
      'history-retention is now 48h (was 24h).\n',
    );
    expect(await parameter('teselaHistoryRetention')).toMatchObject({ seconds: 172_800 });
    expect(await json('config', 'get', 'history-retention')).toMatchObject({ value: '48h', seconds: 172_800 });

    await json('config', 'set', 'image-retention', '90', 'min');
    expect(await parameter('changeStreamOptions')).toMatchObject({ preAndPostImages: { expireAfterSeconds: 5400 } });
    await json('config', 'set', 'image-retention', 'OFF');
    expect((await tesela('config', 'get', 'image-retention')).stdout).toBe('off\n');

    await json('config', 'set', 'range-size', '1.5GiB');
    expect(await parameter('teselaRangeSize')).toMatchObject({ bytes: 1.5 * 2 ** 30 });
  });

  test('says how much history a lower retention deletes, and a dry run keeps it', async () => {
    await shop.collection('old').insertOne({ text: 'x'.repeat(100_000) });
    const preview = () => tesela('config', 'set', 'history-retention', '1s', '--dry-run');
    await expect.poll(async () => (await preview()).stderr).toMatch(/KiB of history older than 1s will be deleted/);
    expect((await parameter('teselaHistoryRetention')).seconds).toBeGreaterThan(1);
  });

  test('a script needs --yes to delete history that reaches back over an hour', async () => {
    // No test can wait that long, so the node is asked what is older than a second.
    const user = new User(node.uri);
    const admin = new URL('../../dist/cli/admin/admin.js', import.meta.url);
    const hurry = `import { Admin } from '${admin}';
      const run = Admin.prototype.run;
      Admin.prototype.run = function (command, options) {
        return run.call(this, command.teselaRetentionPreview ? { ...command, seconds: 1 } : command, options);
      };`;
    user.env.NODE_OPTIONS = `--import=data:text/javascript,${encodeURIComponent(hurry)}`;
    await shop.collection('old').insertOne({});
    await expect
      .poll(async () => (await user.json('config', 'set', 'history-retention', '48m', '--dry-run')).deletedBytes)
      .toBeGreaterThan(0);

    expect(await user.run('config', 'set', 'history-retention', '48m')).toEqual(failure(2, /will be deleted.*--yes/s));
    expect((await parameter('teselaHistoryRetention')).seconds).not.toBe(2880);
    await user.json('config', 'set', 'history-retention', '48m', '--yes');
    expect((await parameter('teselaHistoryRetention')).seconds).toBe(2880);
  });

  test.each([
    [['set', 'history-retention', '48'], /has no unit/],
    [['set', 'history-retention', '0s'], /at least 1s/],
    [['set', 'range-size', '64KB'], /at least 64KiB/],
    [['set', 'replicas', '0'], /not a number of replicas/],
    [['get', 'retention'], /no setting "retention".*\n.*history-retention/],
  ])('refuses %j', async (args, message) => {
    expect(await tesela('config', ...args, '--json')).toEqual(failure(2, message));
  });
});

describe('range', () => {
  const boundaries = ({ ranges }) => ranges.slice(1).map((range) => range.min);
  const fill = (name) => shop.collection(name).insertMany(Array.from({ length: 100 }, (_, _id) => ({ _id })));

  test('splits at a key or the largest range, and merges a boundary, the smallest pair or all', async () => {
    await fill('orders');
    expect(boundaries(await json('range', 'split', 'shop.orders', '--at', '10'))).toEqual([10]);
    expect(boundaries(await json('range', 'split', 'shop.orders'))).toEqual([10, 55]);
    expect(boundaries(await json('range', 'split', 'shop.orders', '--at', '{_id: 90}'))).toEqual([10, 55, 90]);
    expect(boundaries(await json('range', 'split', 'shop.orders', '--at', 'm'))).toEqual([10, 55, 90, 'm']);

    expect(await tesela('range', 'merge', 'shop.orders', '--at', '56')).toEqual(
      failure(1, /not a boundary.*\n.*from 55 to 90/),
    );
    expect(boundaries(await json('range', 'merge', 'shop.orders'))).toEqual([10, 55, 90]);
    expect(boundaries(await json('range', 'merge', 'shop.orders', '--at', '55.0'))).toEqual([10, 90]);
    expect(await json('range', 'merge', 'shop.orders', '--all')).toEqual({
      ranges: [
        {
          id: expect.anything(),
          namespace: 'shop.orders',
          min: { $minKey: 1 },
          max: { $maxKey: 1 },
          leader: 'n1',
          replicas: ['n1'],
          documents: 100,
          bytes: 1400,
        },
      ],
    });
    expect(await tesela('range', 'merge', 'shop.orders')).toEqual(failure(1, /only one range/));
  });

  test('a boundary keeps its digits and field order, and is merged as it is listed', async () => {
    await shop.collection('exact').insertOne({ _id: Long.fromString('9007199254740993') });
    for (const key of ['9007199254740993', '{"2": 1, "1": 1}']) await json('range', 'split', 'shop.exact', '--at', key);

    const rows = (await tesela('range', 'list', 'shop.exact')).stdout.trim().split('\n');
    const listed = rows.slice(1).map((row) => row.split('\t')[2]);
    expect(listed).toEqual(['{"$numberLong":"9007199254740993"}', '{"2":1,"1":1}']);
    for (const key of listed) await json('range', 'merge', 'shop.exact', '--at', key);
    expect((await json('range', 'list', 'shop.exact')).ranges).toHaveLength(1);
  });

  test('a terminal gets a header, and a name cannot send it escapes', async () => {
    await shop.client.db('odd').createCollection('a\x1b[2J\tb');
    const { stdout } = await new User(node.uri).inTerminal('range', 'list', 'odd').ended;
    expect(stdout).toMatch(/ID +NAMESPACE +MIN +MAX +LEADER.*\n\S+ +odd\.a\\u001b\[2J\\u0009b +MinKey +MaxKey +n1/s);
    expect(await tesela('range', 'list', 'empty')).toMatchObject({ code: 0, stdout: '' });
  });

  test('a single node can only hand a range to itself', async () => {
    await fill('led');
    expect((await tesela('range', 'transfer', 'shop.led', '--to', 'n1')).code).toBe(0);
    expect(await tesela('range', 'transfer', 'shop.led')).toEqual(failure(1, /no live replica besides/));
    expect(await tesela('range', 'transfer', 'shop.led', '--to', 'n9')).toEqual(failure(1, /no node "n9"/));
  });

  test.each([
    [['split', 'db.pedidos'], 1, /does not exist.*\n.*test\.pedidos/],
    [['split', 'pedidos'], 2, /names no collection/],
    [['split', 'shop.orders', '--at', '65f1c0de0000000000000000'], 2, /ObjectId or a string/],
    [['merge', 'shop.orders', '--at', '1', '--all'], 2, /cannot also be provided/],
  ])('refuses %j', async (args, code, message) => {
    expect(await tesela('range', ...args)).toEqual(failure(code, message));
  });
});

test('status gives the same facts to a program, a pipe and a person', async () => {
  const address = `127.0.0.1:${node.port}`;
  const status = await json('status');
  expect(status).toMatchObject({ health: 'healthy', mode: 'single', nodes: [{ id: 'n1', address, state: 'live' }] });
  expect(status.history.newestTime.$timestamp.t).toBeGreaterThan(0);
  expect((await tesela('status')).stdout).toContain(`\nclusterId\t${status.clusterId}\n`);
  expect((await new User(node.uri).inTerminal('status').ended).stdout).toMatch(
    /healthy.*a single node.*History.*free/s,
  );
  expect((await json('node', 'list')).nodes).toMatchObject([{ id: 'n1', address, state: 'live' }]);
});

test('--uri beats TESELA_URI, and a bad one is refused without its password', async () => {
  const result = await tesela('status', '--uri', `mongo://ana:s3cret@127.0.0.1:${node.port}`);
  expect(result).toEqual(failure(2, /does not begin with mongodb:/));
  expect(result.stderr).not.toContain('s3cret');
});

test('asking for help loads no driver, view or database', async () => {
  const user = new User(node.uri);
  user.env.NODE_DEBUG = 'esm';
  const { stdout, stderr } = await user.run('--help');
  expect(stdout).toMatch(/start.*watch/s);
  expect(stderr).toContain('commands/watch.js');
  expect(
    stderr.match(
      /node_modules\/(mongodb|bson|ink|react|better-sqlite3|pino)\/|dist\/(engine|daemon)\/(?!system\/(hosts|health-probe)|base\/(limits|errors)|access\/exposure)/,
    )?.[0],
  ).toBeUndefined();
});
