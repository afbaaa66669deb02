import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { keysOf, User } from '../cli/run.js';
import { ownNode } from '../node/harness.js';
import { clientOf, guardedNode, outcomeOf, PASSWORD } from './harness.js';

const site = guardedNode();

function piped(user, input, ...args) {
  const run = user.start(...args);
  run.process.stdin.end(input);
  return run.ended;
}

/** Someone whose environment logs in as root. */
function operator() {
  const user = new User(site.node.uri);
  writeFileSync(join(user.home, 'secret'), `\uFEFF${PASSWORD}\r\n\r\n`);
  Object.assign(user.env, { TESELA_USER: 'root', TESELA_PASSWORD_FILE: 'secret' });
  return user;
}

const logsIn = (uri, username, password, options) =>
  outcomeOf(clientOf(uri, { auth: { username, password }, ...options }).connect());

test('the first user is typed unseen, is root, and is reset by whoever has the data directory', async () => {
  const node = await ownNode().start(['--tls']);
  const tlsCAFile = join(node.dataDir, 'cluster/ca.crt');
  const user = new User(node.uri.replace(/\/\?.*/, ''));
  const adding = user.inTerminal('user', 'add', 'admin', '--tls-ca', tlsCAFile);
  await adding.says('New password of admin: ', 'stdout');
  adding.process.stdin.write('p@ss/wörx\x7fd\r');
  await adding.says('Once more: ', 'stdout');
  adding.process.stdin.write('p@ss/wörd\r');
  const { code, stdout } = await adding.ended;
  expect([code, stdout]).toEqual([0, expect.stringContaining('Added admin. Roles: root.')]);
  expect(stdout).not.toContain('p@ss');

  user.env.TESELA_TLS_CA = tlsCAFile;
  const [anonymous, known] = await Promise.all([
    user.run('user', 'list'),
    piped(user, 'p@ss/wörd', 'user', 'list', '--user', 'admin'),
  ]);
  expect(anonymous).toMatchObject({ code: 6, stderr: expect.stringContaining('Log in with --user') });
  expect(known).toMatchObject({ code: 0, stdout: 'admin\tadmin\troot\n' });

  expect(await piped(user, 'anew\n', 'user', 'password', 'admin', '--data-dir', node.dataDir)).toMatchObject({
    code: 0,
  });
  expect(await logsIn(node.uri, 'admin', 'anew', { tlsCAFile })).toBe('ok');

  const ownerUri = readFileSync(join(node.dataDir, 'owner.uri'), 'utf8').trim();
  await node.stop();
  await node.start(['--tls']);
  expect(await outcomeOf(clientOf(ownerUri).connect())).toBe(18);
});

test('one command lets a user watch a collection, and another ends its watch', async () => {
  const root = operator();
  const orders = await site.root
    .db('shop')
    .createCollection('orders', { changeStreamPreAndPostImages: { enabled: true } });
  expect(await piped(root, 'hunter2\n', 'user', 'add', 'cache', '--watch', 'shop.orders')).toMatchObject({
    code: 0,
    stdout: 'Added cache. Roles: watch:shop.orders.\n',
  });

  const cache = new User(site.node.uri);
  const watch = await cache.watch(
    'shop.orders',
    '--match',
    '{"n": 1}',
    '--uri',
    site.node.uri.replace('//', '//cache:hunter2@'),
  );
  if (process.platform === 'linux')
    expect(readFileSync(`/proc/${watch.process.pid}/cmdline`, 'utf8')).not.toContain('hunter2');
  await orders.insertOne({ _id: 1, n: 1 });
  await watch.prints(1);
  expect(watch.stderr).not.toContain('Warning');

  expect((await root.json('user', 'grant', 'cache', '--role', 'read@other')).roles).toHaveLength(2);
  expect(await root.json('user', 'revoke', 'cache', '--watch', 'shop.orders')).toEqual({
    user: 'cache',
    db: 'admin',
    roles: [{ role: 'read', db: 'other' }],
  });
  await orders.insertOne({ _id: 2, n: 1 });
  const { code, stderr } = await watch.ended;
  expect([code, keysOf(watch.events)]).toEqual([6, [1]]);
  expect(stderr).toContain('lacks the action changeStream on the collection shop.orders');

  expect(await root.json('user', 'remove', 'cache')).toEqual({ removed: 'cache', db: 'admin' });
  expect(await logsIn(site.node.uri, 'cache', 'hunter2')).toBe(18);
});

test.each([
  [['user', 'add', 'x', 'hunter2'], '', 2, 'Only the name'],
  [['status', '--password=hunter2'], '', 2, 'can read a command line'],
  [['status', '--password-file', 'hunter2'], '', 2, 'does not exist'],
  [['status', '--password-file', '-'], 'hunter2', 6, 'Authentication failed'],
  [['user', 'add', 'x'], 'hunter2\nhunter2\n', 2, 'more than one line'],
  [['user', 'add', 'x'], 'hunter2 \n', 2, 'white space before or after'],
  [['user', 'grant', 'x', '--role', 'read'], '', 2, 'read@shop'],
  [['user', 'revoke', 'root', '--watch', 'shop'], '', 1, 'does not have the role watch:shop'],
])('%j is refused without repeating a password', async (args, input, code, message) => {
  const result = await piped(operator(), input, ...args);
  expect(result).toMatchObject({ code, stderr: expect.stringContaining(message) });
  expect(result.stderr).not.toContain('hunter2');
});

test("a login in --uri wins over the environment's", async () => {
  const user = operator();
  await site.admin.command({ createUser: 'visitor', pwd: 'own', roles: [] });
  const asVisitor = site.node.uri.replace('//', '//visitor:own@');
  const { code, stderr } = await user.run('user', 'list', '--uri', asVisitor);
  expect([code, stderr]).toEqual([6, expect.stringContaining('lacks the action')]);
  expect((await user.run('user', 'list', '--uri', site.node.uri.replace('//', '//root@'))).code).toBe(0);
});
