import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { problemsOf } from '../../src/cli/admin/problems.js';
import { checkUri } from '../../src/cli/client/uri.js';
import { readSeeds } from '../../src/cli/start/addresses.js';
import { tidyVariables } from '../../src/cli/start/variables.js';
import Start from '../../src/commands/start.js';
import { HEALTH_PROBE } from '../../src/daemon/system/health-probe.js';
import { TestNode } from '../support/node.js';
import { User } from './run.js';

const KUBERNETES = {
  TESELA_PORT: 'tcp://127.0.0.9:27017',
  TESELA_PORT_27017_TCP: 'tcp://127.0.0.9:27017',
  TESELA_PORT_27017_TCP_PORT: '27017',
  TESELA_SERVICE_HOST: '127.0.0.9',
  TESELA_SERVICE_PORT_CLIENTS: '27017',
  TESELA_METRICS_PORT: 'tcp://127.0.0.9:9216',
};

test('every flag of start has a variable', () => {
  expect(Object.keys(Start.flags).filter((name) => !Start.flags[name].env?.startsWith('TESELA_'))).toEqual([]);
});

test('variables set switches and lists, an unknown one is named, and those of Kubernetes do no harm', async () => {
  const node = new TestNode();
  onTestFinished(() => node.dispose());
  const own = { TESELA_TLS: 'True', TESELA_TLS_NAME: 'db.example, other.example', TESELA_CLUSTER: 'false' };
  await node.start([], { ...KUBERNETES, ...own, TESELA_URI: 'x', TESELA_DATADIR: 'a secret' });
  expect(node.uri).toContain('tls=true');
  await expect.poll(() => node.log).toContain('"db.example","other.example"');
  expect(node.log.match(/"variable":"\w+"/g)).toEqual(['"variable":"TESELA_DATADIR"']);
  expect(node.log).not.toContain('a secret');
});

test('a switch that is neither on nor off is refused, and a real port is kept', () => {
  expect(() => tidyVariables(Start.flags, { TESELA_INSECURE: 'maybe' })).toThrow(
    /TESELA_INSECURE must be true or false/,
  );
  const env = { ...KUBERNETES, TESELA_PEER_PORT: '28017', TESELA_TLS: 'off' };
  tidyVariables(Start.flags, env);
  expect(env).toEqual({ TESELA_PEER_PORT: '28017', TESELA_TLS: 'false' });
});

test.each([
  ['--admin-password-file', 'bell \u0007 inside', /SASLprep|prohibited/i],
  ['--cluster-key-file', 'too short\n', /fewer than 16 characters/],
])('a secret that cannot serve in %s stops the start', async (flag, text, message) => {
  const user = new User('');
  writeFileSync(join(user.home, 'secret'), text);
  const seeds = flag === '--cluster-key-file' ? ['--seeds', '127.0.0.1:1'] : ['--port', '0'];
  expect((await user.run('start', flag, 'secret', ...seeds)).stderr).toMatch(message);
});

test('seeds are read as people write them', () => {
  expect(readSeeds(' "DB1:1, db2\r\n[::1]:3," ')).toEqual([
    { host: 'db1', port: 1 },
    { host: 'db2', port: 27017 },
    { host: '::1', port: 3 },
  ]);
  for (const text of ['a:0', 'a:b', '0.0.0.0:1', 'a:70000'])
    expect(() => readSeeds(text)).toThrow(/not a node's address/);
  expect(() => readSeeds('mongodb://ana:secret@a:1')).toThrow(/^A URI is not/);
});

test.each(['p@ss', 'p@ss/word', 'p@ss?word', 'pa/ss', '12/ss', 'pa?ss', '12?ss', '12?a=ss', 'pa#ss', 'p@ss,word'])(
  'a URI with the unescaped password %s is refused, and not shown',
  (password) => {
    expect(() => checkUri(`mongodb://ana:${password}@127.0.0.1:1/?tls=true`)).toThrow(/malformed\. It is not shown/);
  },
);

test.each([
  'mongodb://ana:p%40ss@a:1,[::1]:2,b/shop?appName=me@home&tlsCAFile=/a/b.crt',
  'mongodb+srv://cluster.example/',
  'mongodb://%2Ftmp%2Fdb.sock',
  'mongodb://a?tls=true',
])('the URI %s is let through', (uri) => {
  expect(() => checkUri(uri)).not.toThrow();
});

test('a command prints no part of the password of a malformed URI', async () => {
  for (const uri of ['mongodb://ana:hunter@localhost/two@127.0.0.1:1', 'mongodb://ana:hunter']) {
    const { code, stderr } = await new User(uri).run('status');
    expect([code, /hunter|localhost|two/.test(stderr)]).toEqual([2, false]);
  }
});

test('lowering replicas asks first, and a health probe can do nothing but ask for health', async () => {
  const node = await TestNode.start();
  onTestFinished(() => node.dispose());
  const user = new User(node.uri);
  expect(await user.run('config', 'set', 'replicas', '1')).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/one disk can then lose data.*--yes/s),
  });
  expect(await user.json('config', 'set', 'replicas', '2', '--yes')).toMatchObject({ previous: '3' });
  expect(await user.json('config', 'set', 'replicas', '3')).toMatchObject({ previous: '2' });

  const probe = await node.connect({ appName: HEALTH_PROBE });
  expect(await probe.db('admin').command({ teselaHealth: 1 })).toMatchObject({
    nodes: [{ id: 'n1', hasMajority: true }],
  });
  await expect(probe.db('shop').collection('orders').findOne()).rejects.toThrow(/A health probe may only/);
});

const DAY_MS = 24 * 60 * 60_000;
const SOUND = { total: 1, moving: 0, underReplicated: 0, unavailable: 0, inOneZone: 0 };
const statusWith = ({ node = {}, replication = {}, ...changes }) => ({
  mode: 'cluster',
  nodes: [{ id: 'n1', address: 'a:1', state: 'live', certificateExpiresAt: new Date(15 * DAY_MS), ...node }],
  voters: { wanted: 3, ready: 3 },
  replication: { replicas: 3, storingNodes: 3, ranges: SOUND, segments: SOUND, ...replication },
  lostConsumers: 0,
  ...changes,
});

test.each([
  [{}, undefined],
  [{ mode: 'single', replication: { storingNodes: 1 } }, undefined],
  [{ replication: { storingNodes: 2 } }, /3 replicas are wanted, with 2 nodes/],
  [{ replication: { ranges: { ...SOUND, inOneZone: 2 } } }, /in one zone: 2 ranges/],
  [{ voters: { wanted: 3, ready: 1 } }, /1 of the 3 wanted/],
  [{ node: { runsOtherRelease: true } }, /n1 runs another release/],
  [{ lostConsumers: 1 }, /out of history: 1 consumer/],
  [{ node: { certificateExpiresAt: new Date(2 * DAY_MS) } }, /n1's certificate expires in 48h/],
  [{ node: { certificateExpiresAt: new Date(-DAY_MS) } }, /n1's certificate expired/],
])('a status with %j has the problem %s', (changes, problem) => {
  expect(problemsOf(statusWith(changes), 0)).toEqual(problem ? [expect.stringMatching(problem)] : []);
});
