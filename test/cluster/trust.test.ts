import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { MongoClient } from 'mongodb';
import { expect, onTestFailed, onTestFinished, test } from 'vitest';
import { readClusterFile } from '../../src/daemon/cluster/cluster-file.js';
import { Connection } from '../../src/daemon/etcd/connection.js';
import { Caller } from '../../src/daemon/peers/calls.js';
import { dial, PROTOCOLS } from '../../src/daemon/peers/dial.js';
import { loadAuthority } from '../../src/daemon/tls/authority.js';
import { createKey, issueNodeCertificate } from '../../src/daemon/tls/certificates.js';
import { NODE_SERVER_NAME } from '../../src/daemon/tls/credential.js';
import { User } from '../cli/run.js';
import { testBackbone, testDirectory } from '../support/backbone.js';
import { TestNode } from '../support/node.js';

const read = (dataDir, name) => readFileSync(join(dataDir, 'cluster', name), 'utf8');

function copyKeys({ dataDir }) {
  const copy = testDirectory();
  cpSync(join(dataDir, 'cluster'), join(copy, 'cluster'), { recursive: true });
  return copy;
}

/** Whether the port takes the certificate. With TLS 1.3 a refusal shows only when something is sent. */
async function opensPeerPort(port, tls) {
  const caller = new Caller(dial(`127.0.0.1:${port}`, PROTOCOLS.engine, tls), 'the node');
  const answer = await caller.call(Buffer.alloc(0)).catch(String);
  caller.close();
  return !answer.includes('cannot reach');
}

async function opensEtcd(port, tls) {
  const member = new Connection(`https://127.0.0.1:${port}`, () => tls);
  const answer = await member
    .call('Status', {}, 20_000)
    .catch(String)
    .finally(() => member.hangUp());
  return typeof answer !== 'string' || answer.includes('UNIMPLEMENTED');
}

/** The ports of these nodes that are opened by the directory's certificate, or by one that any of its keys signs. */
async function portsOpenedBy(dataDir, nodes) {
  const key = createKey();
  const issuers = [JSON.parse(read(dataDir, 'keys.json')).current, loadAuthority(join(dataDir, 'cluster'))];
  const credentials = [{ cert: read(dataDir, 'node.crt'), key: read(dataDir, 'node.key') }];
  for (const issuer of issuers) credentials.push({ key, cert: await issueNodeCertificate(issuer, key, '127.0.0.1') });
  const opened = new Set();
  for (const node of nodes) {
    const { peerPort, etcdPort } = readClusterFile(node.dataDir).addresses;
    for (const credential of credentials) {
      const tls = { ...credential, ca: read(node.dataDir, 'trusted.crt'), servername: NODE_SERVER_NAME };
      if (await opensPeerPort(peerPort, tls)) opened.add(`${node.nodeId} peers`);
      if (await opensEtcd(etcdPort, tls)) opened.add(`${node.nodeId} etcd`);
    }
  }
  return [...opened];
}

test('neither a removed directory nor a copy from before a rotation opens a port, and the journal never stops', async () => {
  const nodes = [await testBackbone()];
  while (nodes.length < 4) nodes.push(await testBackbone({ joinToken: (await nodes[0].invite(60)).token }));
  const [founder, ...others] = nodes;
  const [witness] = others;
  expect(await portsOpenedBy(founder.dataDir, [witness])).toEqual(['n2 peers', 'n2 etcd']);

  await witness.remove(founder.nodeId);
  expect(await portsOpenedBy(founder.dataDir, others)).toEqual([]);
  await founder.removed;
  await founder.close();

  const copy = copyKeys(witness);
  let isRotating = true;
  const appending = (async () => {
    while (isRotating)
      await Promise.all([witness.journal.append(Buffer.from('record')), new Promise((go) => setTimeout(go, 50))]);
  })();
  const authority = await others[1].rotateKeys().finally(() => {
    isRotating = false;
  });
  await appending;
  expect(await portsOpenedBy(copy, others)).toEqual([]);
  expect(authority).not.toBe(read(copy, 'ca.crt'));
  for (const { dataDir } of others) expect(read(dataDir, 'ca.crt')).toBe(authority);

  await others[2].close();
  await expect(witness.rotateKeys()).rejects.toThrow(/n4 cannot be reached/);
});

test('clients connect with the new authority, and with the previous one until the next rotation', async () => {
  const node = await TestNode.start(['--tls']);
  onTestFinished(() => node.dispose());
  onTestFailed(() => console.error(node.log));
  const user = new User(node.uri);
  const rotate = async () =>
    (await user.json('cert', 'rotate', '--tls-ca', join(node.dataDir, 'cluster/ca.crt'))).authority;
  const connectsWith = (ca) => {
    const client = new MongoClient(node.uri, { ca, serverSelectionTimeoutMS: 3000 });
    return client
      .connect()
      .then(() => 'connected', String)
      .finally(() => client.close());
  };
  const first = read(node.dataDir, 'ca.crt');

  const second = await rotate();
  expect([await connectsWith(first), await connectsWith(second)]).toEqual(['connected', 'connected']);
  const third = await rotate();
  await node.stop();
  await node.start(['--tls']);
  expect([await connectsWith(second), await connectsWith(third)]).toEqual(['connected', 'connected']);
  expect(await connectsWith(first)).toMatch(/certificate/);
});
