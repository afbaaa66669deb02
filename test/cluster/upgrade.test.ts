import { once } from 'node:events';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createServer } from 'node:tls';
import { expect, onTestFinished, test } from 'vitest';
import { chooseAddresses } from '../../src/daemon/cluster/addresses.js';
import { readClusterFile } from '../../src/daemon/cluster/cluster-file.js';
import { formatInvitation } from '../../src/daemon/cluster/invitation.js';
import { endpointsOf } from '../../src/daemon/cluster/roster.js';
import { KEYS } from '../../src/daemon/etcd/keys.js';
import { createAuthority } from '../../src/daemon/tls/certificates.js';
import { fingerprintOf } from '../../src/daemon/tls/credential.js';
import { testBackbone, testDirectory, testIdentity } from '../support/backbone.js';
import { TestEtcd } from '../support/etcd.js';
import { TestNode } from '../support/node.js';

/** The directories and the etcd of a stopped cluster of two, as release 0.1 leaves them. */
async function releasedCluster() {
  const etcd = await TestEtcd.start();
  onTestFinished(() => etcd.dispose());
  const authority = await createAuthority();
  const places = [await chooseAddresses({}, 0), await chooseAddresses({}, 0)];
  const nodes = places.map((addresses, at) => ({ id: `n${at + 1}`, ...endpointsOf(addresses, false) }));
  const values = {
    [KEYS.identity]: '1/a/b',
    [KEYS.roster]: JSON.stringify({ format: 1, nextNumber: 4, nodes, invitations: [] }),
  };
  const success = Object.entries(values).map(([key, value]) => ({ put: { key, value: Buffer.from(value) } }));
  const { header } = await etcd.connection.call('Txn', { compare: [], success }, 10_000);
  const origin = { identity: values[KEYS.identity], base: 0, revision: Number(header.revision) };
  const dataDirs = places.map((addresses, at) => {
    const dataDir = testDirectory();
    const [clients, externalEtcd] = [{ host: '127.0.0.1', port: 0 }, { urls: [etcd.url] }];
    const file = {
      format: 1,
      nodeId: nodes[at].id,
      stage: 'member',
      clients,
      addresses,
      origin,
      externalEtcd,
      nodes,
      roles: {},
    };
    mkdirSync(join(dataDir, 'cluster'));
    writeFileSync(join(dataDir, 'format.json'), '{"format":1}\n');
    const files = { 'cluster.json': JSON.stringify(file), 'ca.crt': authority.cert, 'ca.key': authority.key };
    for (const [name, text] of Object.entries(files)) writeFileSync(join(dataDir, 'cluster', name), text);
    return dataDir;
  });
  const tokenFor = (at) =>
    formatInvitation({
      sponsor: nodes[at].peerAddress,
      runsEtcd: false,
      authority: fingerprintOf(authority.cert),
      secret: 'A'.repeat(22),
    });
  return { authority, places, dataDirs, tokenFor };
}

test('upgraded nodes give up the key that they shared, and keep the authority of their clients', async () => {
  const { authority, dataDirs, tokenFor } = await releasedCluster();
  // A unit file may still have the token with which its node joined.
  const nodes = await Promise.all(
    dataDirs.map((dataDir) => testBackbone({ dataDir, version: '9.9', joinToken: tokenFor(0) })),
  );
  for (const dataDir of dataDirs) {
    const read = (name) => readFileSync(join(dataDir, 'cluster', name), 'utf8');
    await expect.poll(() => read('trusted.crt')).not.toContain(authority.cert);
    expect(read('ca.crt')).toBe(authority.cert);
  }
  await expect.poll(() => nodes[0].health.nodes).toMatchObject(Array(2).fill({ version: '9.9', isAnswering: true }));
  expect((await testBackbone({ joinToken: (await nodes[1].invite(60)).token })).nodeId).toBe('n4');
});

test('a node is refused, unchanged and with the advice, while another still runs release 0.1', async () => {
  const { places, dataDirs, tokenFor } = await releasedCluster();
  const ALPNProtocols = ['tesela-peer/1', 'tesela-seat/1', 'tesela-join/1'];
  const released = createServer({ ...(await testIdentity()).tls, ALPNProtocols }).listen(
    places[1].peerPort,
    '127.0.0.1',
  );
  onTestFinished(() => void released.close());
  await once(released, 'listening');
  const node = new TestNode();
  onTestFinished(() => node.dispose());

  await expect(node.start(['--join', tokenFor(1)])).rejects.toThrow(/runs another release.*Stop every node/);
  await node.dispose();
  [node.dataDir] = dataDirs;
  await expect(node.start()).rejects.toThrow(/Another release of Tesela is running on n2.*Stop every node/);
  expect(readFileSync(join(node.dataDir, 'format.json'), 'utf8')).toBe('{"format":1}\n');
  expect(readClusterFile(node.dataDir).roster.serial).toBe(0);
});
