import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { MongoClient } from 'mongodb';
import { afterAll, afterEach, beforeAll, expect, onTestFinished, test } from 'vitest';
import { eventsIn, keysOf, Run, User } from '../cli/run.js';
import { idsOf, mark, ownNode, replay, times } from '../node/harness.js';
import { etcdPidOf } from '../support/cluster.js';
import { EXECUTABLE, scratchDirectory, TestNode } from '../support/node.js';
import { patiently, Workload } from '../support/workload.js';

const scratch = scratchDirectory();
const faultFile = join(scratch, 'fault');
const env = { NODE_OPTIONS: `--import=${new URL('failing-disk.js', import.meta.url)}`, DISK_FAULT_FILE: faultFile };
const inflict = (call, path) => writeFileSync(faultFile, JSON.stringify({ call, path }));
const relieve = () => rmSync(faultFile, { force: true });

const node = new TestNode();
let client;
let collections = 0;
const newCollection = () => client.db('disk').collection(`c${++collections}`);

beforeAll(async () => {
  client = await (await node.start([], env)).connect({ serverSelectionTimeoutMS: 100_000 });
});
afterEach(relieve);
afterAll(async () => {
  await node.dispose();
  rmSync(scratch, { recursive: true });
});

/** What a new client is told, if it is turned away. */
async function refusalBy({ uri }) {
  const newcomer = new MongoClient(uri, { serverSelectionTimeoutMS: 200 });
  return newcomer
    .connect()
    .then(() => 'none', String)
    .finally(() => newcomer.close());
}

/** A writer and a stream, left to the driver's own retries, go through the fault. */
async function expectToRideOut(cause, begin, end) {
  const items = newCollection();
  const start = await mark(client);
  // The driver retries a write once, and a node that opens again on a bad disk may halt a second time.
  const workload = await Workload.start(patiently(items));
  const logged = node.log.length;
  begin();
  await expect.poll(() => node.log.slice(logged)).toMatch(new RegExp(`${cause}.*halted until storage works again`));
  await expect.poll(() => refusalBy(node)).toMatch(new RegExp(`halted until its storage works again: ${cause}`));
  end();
  await workload.finish();
  const written = times(workload.written, (id) => id);
  expect(await items.distinct('_id')).toEqual(written);
  return async () => expect(idsOf(await replay(client, items, { resumeAfter: start }))).toEqual(written);
}

const replays = [];

test.each([
  ['a full disk under the journal', 'write', '\\.log$', 'the disk is full'],
  ['a full disk under SQLite', 'write', 'store\\.sqlite$', 'the disk is full'],
  ["a full disk under the store's sums", 'write', '\\.sums$', 'the disk is full'],
  ['a full disk under history', 'write', '\\.events$', 'the disk is full'],
  ['a failing fsync of the journal', 'sync', '\\.log$', 'the disk is failing'],
  ['a failing fsync of SQLite', 'sync', 'store\\.sqlite$', 'the disk failed an fsync'],
  ['a failing fsync of history', 'sync', '\\.events$', 'the disk is failing'],
])('%s halts the node, which says why and comes back with nothing lost', async (_, call, path, cause) => {
  replays.push(await expectToRideOut(cause, () => inflict(call, path), relieve));
});

/** Lowers a limit of the running node, and returns what raises it again. */
function limit(resource, value) {
  const prlimit = (...args) => execFileSync('prlimit', ['--pid', String(node.process.pid), ...args]);
  const before = String(prlimit(`--${resource}`, '--raw', '--noheadings', '--output=SOFT')).trim();
  prlimit(`--${resource}=${value}:`);
  return () => prlimit(`--${resource}=${before}:`);
}

// Only Linux can change the limits of a process that runs.
const onLinux = test.runIf(process.platform === 'linux');

onLinux("so do writes that the kernel itself refuses, SQLite's among them", async () => {
  let raise;
  const lower = () => {
    raise = limit('fsize', 4096);
  };
  const cause = '(a file has reached the limit on its size|the disk is failing)';
  replays.push(await expectToRideOut(cause, lower, () => raise()));
});

onLinux('and so does running out of file descriptors', async () => {
  const workload = await Workload.start(patiently(newCollection()));
  const logged = node.log.length;
  const raise = limit('nofile', 8);
  await expect.poll(() => node.log.slice(logged)).toMatch(/file descriptors.*halted until storage works again/);
  raise();
  await workload.finish();
});

onLinux('a disk that fills under etcd, as it writes, is named in the log and loses nothing', async () => {
  // While the marker exists, etcd can write to no file beyond its first block, however often it is started.
  const [wrapper, full] = ['etcd', 'full'].map((name) => join(scratch, name));
  const script = `#!/bin/sh\n[ -e ${full} ] && ulimit -f 1\nexec ${process.env.TESELA_ETCD} "$@"\n`;
  writeFileSync(wrapper, script, { mode: 0o755 });
  const member = await ownNode().start(['--cluster'], { TESELA_ETCD: wrapper });
  const patient = await member.connect({ serverSelectionTimeoutMS: 100_000 });
  const workload = await Workload.start(patiently(patient.db('disk').collection('items')));
  writeFileSync(full, '');
  execFileSync('prlimit', ['--pid', String(etcdPidOf(member)), '--fsize=512']);
  await expect.poll(() => member.log).toContain(`${member.dataDir}/etcd is full`);
  rmSync(full);
  await workload.finish();
});

test('all that was written through those faults is in history after a crash', async () => {
  await node.stop('SIGKILL');
  await node.start([], env);
  for (const expectReplay of replays) await expectReplay();
});

test('clients cannot take the descriptors that the node needs for its files, nor does a full log stop it', async () => {
  const { dataDir } = ownNode();
  // The limit on a file's size is far below the length of the log.
  const log = join(scratch, 'log');
  writeFileSync(log, '');
  execFileSync('dd', ['if=/dev/null', `of=${log}`, 'bs=1048576', 'seek=64'], { stdio: 'ignore' });
  const line = 'ulimit -n 256; ulimit -f 16384; log=$1; shift; exec "$@" 2>>"$log"';
  const args = [log, process.execPath, EXECUTABLE, 'start', '--data-dir', dataDir, '--port', '0'];
  const uri = (await new Run('sh', ['-c', line, 'sh', ...args]).says('\n', 'stdout')).stdout.trim();
  const early = new MongoClient(uri);
  onTestFinished(() => early.close());
  const workload = await Workload.start(early.db('disk').collection('crowded'));
  const { processId } = (await early.db('admin').command({ hello: 1 })).topologyVersion;

  const crowd = times(400, () => connect(Number(new URL(uri).port), '127.0.0.1').on('error', () => {}));
  await Promise.any(crowd.map((socket) => once(socket.resume(), 'close')));
  // A checkpoint opens a segment.
  const history = join(dataDir, 'state/history');
  const savedBytes = () =>
    readdirSync(history).reduce((sum, name) => sum + readFileSync(join(history, name)).length, 0);
  await expect.poll(savedBytes).toBeGreaterThan(savedBytes());
  for (const socket of crowd) socket.destroy();
  await workload.finish();
  expect((await early.db('admin').command({ hello: 1 })).topologyVersion.processId).toEqual(processId);
});

function userWithFaults() {
  const user = new User(node.uri);
  Object.assign(user.env, env);
  return user;
}

test('watch --output waits out a full disk and a failing fsync, and its file has each event once', async () => {
  const [user, items] = [userWithFaults(), newCollection()];
  const watch = await user.watch(items.namespace, '--output', 'events.jsonl', '--limit', '30');
  const insert = (from) => items.insertMany(times(10, (at) => ({ _id: from + at })));
  for (const [at, [call, cause]] of [
    ['write', 'the disk is full'],
    ['sync', 'the disk is failing'],
  ].entries()) {
    inflict(call, 'events\\.jsonl$');
    await insert(10 * at);
    await watch.says(`Waiting to write to events.jsonl: ${cause}`);
    relieve();
    await watch.says(new RegExp(`${cause}[^]*Writing to events.jsonl again`));
  }
  await insert(20);
  expect((await watch.ended).code).toBe(0);
  expect(keysOf(eventsIn(readFileSync(join(user.home, 'events.jsonl'), 'utf8')))).toEqual(times(30, (id) => id));
});

test('a backup to a full disk says so, keeps nothing, leaves the node serving, and works the next time', async () => {
  const user = userWithFaults();
  const workload = await Workload.start(newCollection());
  inflict('write', '/backup/');
  const { code, stderr } = await user.run('backup', join(user.home, 'backup'));
  expect([code, stderr.replace(/\s*›?\s+/g, ' ')]).toEqual([1, expect.stringContaining('the disk is full')]);
  expect(readdirSync(join(user.home, 'backup'))).toEqual([]);
  relieve();
  expect((await user.json('backup', 'backup')).files).toBeGreaterThan(1);
  await workload.finish();
});
