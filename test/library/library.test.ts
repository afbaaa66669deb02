import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readdirSync, rmSync, symlinkSync, utimesSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join, resolve } from 'node:path';
import { MongoClient } from 'mongodb';
import { expect, onTestFinished, test } from 'vitest';
import { Run, User } from '../cli/run.js';
import { examplesOf } from '../docs/examples.js';
import { watchNow } from '../node/harness.js';
import { EXECUTABLE } from '../support/node.js';

const require = createRequire(import.meta.url);
const { start } = require('tesela');

async function started(options) {
  const node = await start(options);
  onTestFinished(() => node.stop());
  return node;
}

async function connect(uri) {
  const client = await MongoClient.connect(uri);
  onTestFinished(() => client.close());
  return client;
}

function isRunning(pid) {
  // An orphan that has ended stays a zombie until init gets round to it.
  const states = execFileSync('ps', ['-A', '-o', 'pid=,stat='], { encoding: 'utf8' });
  return new RegExp(`^ *${pid} +[^Z ]`, 'm').test(states);
}

/** Someone with the package installed, and a temporary directory of their own. */
function developer() {
  const user = new User('');
  user.env.TMPDIR = join(user.home, 'tmp');
  for (const folder of ['tmp', 'node_modules']) mkdirSync(join(user.home, folder));
  symlinkSync(resolve('.'), join(user.home, 'node_modules/tesela'));
  const run = (program, ...args) => new Run(program, args, { cwd: user.home, env: user.env, detached: true });
  const script = (code) =>
    run(process.execPath, '--input-type=module', '-e', `import { start } from 'tesela'; ${code}`);
  return { user, run, script, leftovers: () => readdirSync(user.env.TMPDIR) };
}

test('a node has transactions and streams, and leaves nothing when it is stopped', async () => {
  const [node, other] = await Promise.all([started(), started()]);
  const client = await connect(node.uri);
  const orders = client.db('shop').collection('orders');
  const stream = await watchNow(orders);
  await client.withSession((session) => session.withTransaction(() => orders.insertOne({ _id: 1 }, { session })));

  expect(await stream.next()).toMatchObject({ documentKey: { _id: 1 }, txnNumber: expect.any(Number) });
  expect(await (await connect(other.uri)).db('shop').collection('orders').countDocuments()).toBe(0);
  await stream.close();
  await client.close();
  await node.stop();
  expect([existsSync(node.dataDir), isRunning(node.pid)]).toEqual([false, false]);
});

test('a directory and a port that are given are kept', async () => {
  const dataDir = join(new User('').home, 'data');
  const first = await started({ dataDir });
  const client = await connect(first.uri);
  await client.db('shop').collection('orders').insertOne({ _id: 1 });
  await client.close();
  await expect(start({ dataDir })).rejects.toThrow('is in use by another Tesela node');
  await expect(start({ port: first.port })).rejects.toThrow('it is in use');
  await first.stop();
  const second = await started({ dataDir, port: first.port });

  expect(second.uri).toBe(first.uri);
  expect(await (await connect(second.uri)).db('shop').collection('orders').findOne()).toEqual({ _id: 1 });
});

test.for([
  [{ dbPath: 'data' }, 'has no option dbPath'],
  [{ port: '27017' }, 'port must be a whole number'],
  [{ dataDir: '' }, 'dataDir must be a path'],
])('%j is refused', ([options, message]) => expect(start(options)).rejects.toThrow(message));

test('the files of a node that is killed are removed', async () => {
  const node = await started();
  process.kill(node.pid, 'SIGKILL');
  await expect.poll(() => existsSync(node.dataDir)).toBe(false);
});

test('a program that forgets to stop its node ends, and so does the node', async () => {
  const { script, leftovers } = developer();
  const { code, stdout, stderr } = await script('console.log((await start()).pid)').ended;

  expect(code, stderr).toBe(0);
  await expect.poll(() => [isRunning(Number(stdout)), leftovers()]).toEqual([false, []]);
});

test("nothing is left when the program's whole process group is killed", async () => {
  const { script, leftovers } = developer();
  const program = await script('console.log((await start()).pid); setInterval(() => {}, 1000)').says(/\n/, 'stdout');
  expect(leftovers()).toHaveLength(1);
  process.kill(-program.process.pid, 'SIGKILL');

  await expect.poll(() => [isRunning(Number(program.stdout)), leftovers()]).toEqual([false, []]);
});

test('the types describe it', async () => {
  const { user, run } = developer();
  const code = `import { start, type TeselaNode } from 'tesela';
    const node: TeselaNode = await start({ port: 0 });
    const uri: string = node.uri;
    // @ts-expect-error
    await start({ port: uri });`;
  writeFileSync(join(user.home, 'use.mts'), code);

  const checked = await run(resolve('node_modules/.bin/tsc'), '--noEmit', '--strict', '--module', 'nodenext', 'use.mts')
    .ended;
  expect(checked).toMatchObject({ code: 0, stdout: '' });
});

test('a Vitest project uses it from the files that are published', async () => {
  const { user, run, leftovers } = developer();
  const modules = join(user.home, 'node_modules');
  rmSync(join(modules, 'tesela'));
  // `npm pack` would build the package again, under the feet of the other tests.
  for (const name of ['package.json', ...require('tesela/package.json').files]) {
    cpSync(name, join(modules, 'tesela', name), { recursive: true });
  }
  // Its dependencies are lent from here, since installing them would compile SQLite.
  for (const name of readdirSync('node_modules').filter((each) => !each.startsWith('.'))) {
    symlinkSync(resolve('node_modules', name), join(modules, name));
  }
  writeFileSync(join(user.home, 'orders.test.js'), examplesOf('guides/testing.md')[0].code);

  const { code, stdout, stderr } = await run(resolve('node_modules/.bin/vitest'), 'run', '--no-color').ended;
  expect(code, stdout + stderr).toBe(0);
  expect(stdout).toContain('1 passed');
  expect(leftovers().filter((name) => name.startsWith('tesela'))).toEqual([]);
});

test('start --temporary removes its directory at exit, and one that a killed node left', async () => {
  const { user, leftovers } = developer();
  user.env.TESELA_DATA_DIR = join(user.home, 'unused');
  const [killed, living] = [user.start('start', '--temporary'), user.start('start', '--temporary')];
  await Promise.all([killed, living].map((node) => node.says('mongodb://', 'stdout')));
  await killed.stop('SIGKILL');
  const before = leftovers();
  for (const name of before) utimesSync(join(user.env.TMPDIR, name), 0, 0);
  const last = await user.start('start', '--temporary').says('mongodb://', 'stdout');

  expect(leftovers().filter((name) => before.includes(name))).toHaveLength(1);
  expect(await Promise.all([last.stop('SIGTERM'), living.stop('SIGINT')])).toMatchObject([{ code: 0 }, { code: 0 }]);
  expect([leftovers(), existsSync(user.env.TESELA_DATA_DIR)]).toEqual([[], false]);
  expect(await user.run('start', '--temporary', '--data-dir', 'data')).toMatchObject({ code: 2 });
});

test('start --temporary stops when its shell is killed', async () => {
  const { run, leftovers } = developer();
  const shell = await run('sh', '-c', `"$0" start --temporary & wait`, EXECUTABLE).says('mongodb://', 'stdout');
  // This resolves when the node too has closed its output.
  await shell.stop('SIGKILL');

  expect(leftovers()).toEqual([]);
});
