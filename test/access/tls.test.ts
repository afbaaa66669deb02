import { execFile, spawnSync } from 'node:child_process';
import { chmodSync, existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { findOnPath, obtainPackage } from '../../scripts/debian.js';
import { createAuthority, createKey, issueServerCertificate } from '../../src/daemon/tls/certificates.js';
import { User } from '../cli/run.js';
import { ownNode } from '../node/harness.js';
import { RawClient } from '../node/raw-client.js';
import { TestNode } from '../support/node.js';
import { addRoot, clientOf, OUTER_HOST, outcomeOf, PASSWORD, ROOT } from './harness.js';

const authorityOf = ({ dataDir }) => join(dataDir, 'cluster/ca.crt');
const write = (client) => outcomeOf(client.db('d').collection('c').insertOne({}));

/** A Python that has PyMongo, with its environment. Debian's package brings its own Python if the system has none. */
function obtainPyMongo() {
  if (spawnSync('python3', ['-c', 'import pymongo']).status === 0) return ['python3', process.env];
  if (!findOnPath('apt-get')) return [];
  const { root, env } = obtainPackage('python3-pymongo');
  const python = [root, '/'].map((folder) => join(folder, 'usr/bin/python3')).find(existsSync);
  return [python, { ...env, PYTHONPATH: join(root, 'usr/lib/python3/dist-packages') }];
}

describe("with a certificate from the cluster's authority", () => {
  let node;
  let uri;

  beforeAll(async () => {
    node = await TestNode.start(['--tls']);
    await addRoot(await node.connect({ tlsCAFile: authorityOf(node) }));
    uri = `${node.uri.replace('//', `//root:${encodeURIComponent(PASSWORD)}@`)}&tlsCAFile=${authorityOf(node)}`;
  });
  afterAll(() => node?.dispose());

  test('the Node driver logs in, and nothing is served without TLS', async () => {
    expect(await write(clientOf(uri))).toBe('ok');
    expect(await write(clientOf(uri.replace('127.0.0.1', 'localhost')))).toBe('ok');
    await expect((await RawClient.connect(node)).command({ ping: 1, $db: 'admin' })).rejects.toThrow();
  });

  test('PyMongo logs in and watches', async ({ skip }) => {
    const [python, env] = obtainPyMongo();
    skip(!python);
    const script = `
import sys, pymongo
orders = pymongo.MongoClient(sys.argv[1]).shop.orders
with orders.watch() as stream:
    orders.insert_one({'_id': 'python'})
    print(stream.next()['documentKey']['_id'])`;
    expect((await promisify(execFile)(python, ['-c', script, uri], { env })).stdout).toBe('python\n');
  });

  test.skipIf(!findOnPath('mongosh'))('mongosh logs in and manages users', async () => {
    const script = `const admin = db.getSiblingDB('admin');
      admin.createUser({user: 'shell', pwd: 'p', roles: ['readAnyDatabase']});
      admin.auth('shell', 'p');
      admin.getUser('shell').roles[0].role`;
    const user = new User(uri);
    const env = { ...user.env, MONGOSH_GLOBAL_CONFIG_FILE_FOR_TESTING: join(user.home, 'offline.conf') };
    const offline = { forceDisableTelemetry: true, updateURL: '', telemetryEndpoint: '', snippetIndexSourceURLs: '' };
    writeFileSync(env.MONGOSH_GLOBAL_CONFIG_FILE_FOR_TESTING, JSON.stringify(offline));
    const { stdout } = await promisify(execFile)('mongosh', [uri, '--quiet', '--eval', script], { env });
    expect(stdout).toContain('readAnyDatabase');
  });
});

test("an operator's certificate is served, once its key is private", async () => {
  const { home } = new User('');
  const [authority, key] = [await createAuthority(), createKey()];
  const [tlsCAFile, pem] = [join(home, 'ca.crt'), join(home, 'node.pem')];
  writeFileSync(tlsCAFile, authority.cert);
  writeFileSync(
    pem,
    `\uFEFF${await issueServerCertificate(authority, key, ['127.0.0.1'])}${key}`.replaceAll('\n', '\r\n'),
  );
  const node = ownNode();
  chmodSync(pem, 0o644);
  await expect(node.start(['--tls-cert', pem])).rejects.toThrow('chmod 600');
  await expect(node.start(['--tls-cert', tlsCAFile])).rejects.toThrow('Cannot use the certificate');
  chmodSync(pem, 0o600);
  await node.start(['--tls-cert', pem]);
  expect(await write(clientOf(node.uri, { tlsCAFile }))).toBe('ok');
});

test('a node that founds a cluster keeps its users and its authority, remembers TLS, and shares no file', async () => {
  const node = ownNode();
  const umask = process.umask(0);
  onTestFinished(() => process.umask(umask));
  chmodSync(node.dataDir, 0o755);
  await node.start(['--tls']);
  const ca = readFileSync(authorityOf(node));
  await addRoot(clientOf(node.uri, { ca }));
  for (const flags of [['--cluster', '--tls'], []]) {
    await node.stop();
    await node.start(flags);
    expect(node.uri).toMatch(/tls=true$/);
  }
  expect([await write(clientOf(node.uri, { ca })), await write(clientOf(node.uri, { ca, ...ROOT }))]).toEqual([
    13,
    'ok',
  ]);
  const isShared = (name) => statSync(join(node.dataDir, name), { throwIfNoEntry: false })?.mode & 0o077;
  expect(['', ...readdirSync(node.dataDir, { recursive: true })].filter(isShared)).toEqual([]);
});

describe.skipIf(!OUTER_HOST)('beyond loopback', () => {
  test('a node needs TLS, and serves nobody there until loopback has made a user', async () => {
    const node = ownNode();
    await expect(node.start(['--host', OUTER_HOST])).rejects.toThrow(/exited with 2.*needs TLS/s);
    await node.start(['--host', OUTER_HOST, '--tls']);
    const tlsCAFile = authorityOf(node);
    const outsider = clientOf(node.uri, { tlsCAFile });
    expect(await write(outsider)).toBe(13);
    await expect(addRoot(outsider)).rejects.toThrow('Add the first through loopback');

    await addRoot(clientOf(node.uri.replace(OUTER_HOST, '127.0.0.1'), { tlsCAFile }));
    expect(await write(clientOf(node.uri, { tlsCAFile, ...ROOT }))).toBe('ok');
    const ownerUri = readFileSync(join(node.dataDir, 'owner.uri'), 'utf8').trim();
    expect(await write(clientOf(ownerUri))).toBe('ok');
    expect(await write(clientOf(ownerUri.replace('127.0.0.1', OUTER_HOST)))).toBe(18);
  });

  test('--insecure serves anyone, but only until there is a user', async () => {
    const client = clientOf((await ownNode().start(['--host', OUTER_HOST, '--insecure'])).uri);
    expect(await write(client)).toBe('ok');
    await addRoot(client);
    expect(await write(client)).toBe(13);
  });
});
