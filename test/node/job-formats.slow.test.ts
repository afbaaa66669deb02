import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { chooseAddresses } from '../../src/daemon/cluster/addresses.js';
import { KEYS } from '../../src/daemon/etcd/keys.js';
import { User } from '../cli/run.js';
import { contentsOf, linesIn, tablesOf } from '../delivery/support.js';
import { testBackbone, testDirectory } from '../support/backbone.js';
import { TestEtcd } from '../support/etcd.js';
import { TestPostgres } from '../support/postgres.js';
import { fixturesIn, readFixture, unpackFiles } from './fixtures/files.js';
import { FILE_JOBS, runJobs } from './fixtures/jobs.js';
import { ownNode } from './harness.js';

// What a release stored outside a single node's directory must work in every later one. `fixtures/record.long.ts` has
// the story: the jobs stopped after two inserts, the backup after an update that followed, and the source after a delete.

const startOn = (files) => {
  const node = ownNode();
  unpackFiles(node.dataDir, files);
  return node.start();
};
const shopOf = async (node) => contentsOf((await node.connect()).db('shop'));

async function startPostgresWith(tables) {
  const postgres = await TestPostgres.start();
  onTestFinished(() => postgres.dispose());
  for (const [name, { columns, rows }] of Object.entries(tables)) {
    const [[schema], [key]] = [name.split('.'), columns.split(' ')];
    await postgres.rows(`CREATE SCHEMA ${schema}; CREATE TABLE ${name} (${columns}, PRIMARY KEY (${key}))`);
    const insert = `INSERT INTO ${name} SELECT * FROM json_populate_recordset(NULL::${name}, $1)`;
    await postgres.rows(insert, [JSON.stringify(rows)]);
  }
  return postgres;
}

test.each(fixturesIn('jobs'))('every job of %s goes on from where it stopped', async (name) => {
  const { directories, home, tables } = readFixture(name);
  const [source, mirror, migrated] = await Promise.all(Object.values(directories).map(startOn));
  const [user, postgres] = [new User(source.uri), await startPostgresWith(tables)];
  unpackFiles(user.home, home);
  const countsBefore = Object.keys(FILE_JOBS).map((file) => linesIn(user, file).length);

  const reports = await runJobs(user, { source, mirror, migrated, postgres });

  for (const [at, file] of Object.keys(FILE_JOBS).entries()) {
    const added = linesIn(user, file).slice(countsBefore[at]);
    expect(added.map(({ operationType, documentKey }) => `${operationType} ${documentKey._id}`)).toEqual([
      'update 2',
      'delete 1',
    ]);
  }
  const [toPostgres, toMirror, migration] = reports.slice(-3);
  expect([toPostgres, toMirror]).toEqual(Array(2).fill(expect.stringContaining('Delivered 2 events')));
  expect(migration).toContain('copied 0 documents');
  const copies = [await tablesOf(postgres, 'shop'), await shopOf(mirror), await shopOf(migrated)];
  expect(copies).toEqual(Array(3).fill(await shopOf(source)));
});

test.each(fixturesIn('jobs'))('the backup of %s restores with its increment', async (name) => {
  const [user, node] = [new User(), ownNode()];
  unpackFiles(user.home, readFixture(name).home);
  await user.json('restore', 'backup', '--data-dir', node.dataDir);
  const orders = (await (await node.start()).connect()).db('shop').collection('orders');
  expect(await orders.find({ open: true }).hint('open_1').toArray()).toEqual([
    { _id: 1, open: true },
    { _id: 2, open: true },
  ]);
});

test.each(fixturesIn('cluster'))('the node of %s keeps its place and its keys, and admits another', async (name) => {
  const { files, identity, roster } = readFixture(name);
  const etcd = await TestEtcd.start();
  onTestFinished(() => etcd.dispose());
  const success = Object.entries({ [KEYS.identity]: identity, [KEYS.roster]: roster }).map(([key, value]) => ({
    put: { key, value: Buffer.from(value) },
  }));
  const { header } = await etcd.connection.call('Txn', { compare: [], success }, 10_000);
  const dataDir = testDirectory();
  unpackFiles(dataDir, files);
  // This etcd is a new one, so it counts its revisions afresh.
  const path = join(dataDir, 'cluster/cluster.json');
  const file = JSON.parse(readFileSync(path, 'utf8'));
  writeFileSync(path, JSON.stringify({ ...file, origin: { ...file.origin, revision: Number(header.revision) } }));

  const { peerPort } = await chooseAddresses({}, 0);
  const node = await testBackbone({ dataDir, peerPort, etcd: { urls: [etcd.url] } });

  expect(node.nodeId).toBe('n1');
  for (const kept of ['cluster/ca.crt', 'cluster/keys.json']) {
    expect(readFileSync(join(dataDir, kept), 'base64')).toBe(files[kept]);
  }
  expect((await testBackbone({ joinToken: (await node.invite(60)).token })).nodeId).toBe('n2');
});

test('a position of a newer format is refused, and nothing is written beside it', async () => {
  const { directories, tables } = readFixture(fixturesIn('jobs')[0]);
  const [source, mirror, migrated] = await Promise.all(Object.values(directories).map(startOn));
  const [user, postgres] = [new User(source.uri), await startPostgresWith(tables)];
  const raiseVersion = async (node, name) =>
    (await node.connect())
      .db('_tesela')
      .collection(name)
      .updateMany({}, { $set: { version: 99 } });
  await postgres.rows('UPDATE tesela$.positions SET format = 99');
  await raiseVersion(mirror, 'positions');
  await raiseVersion(migrated, 'migrations');
  const copies = async () => [await tablesOf(postgres, 'shop'), await shopOf(mirror), await shopOf(migrated)];
  const before = await copies();

  for (const line of [
    ['watch', 'shop.orders', '--to', postgres.url],
    ['watch', 'shop.orders', '--to', mirror.uri],
    ['migrate', 'shop', '--from', source.uri, '--uri', migrated.uri],
  ]) {
    expect(await user.run(...line)).toMatchObject({ code: 1, stderr: expect.stringContaining('by a newer') });
  }
  expect(await copies()).toEqual(before);
});
