import { rmSync } from 'node:fs';
import { pino } from 'pino';
import { onTestFinished } from 'vitest';
import { openCluster } from '../../src/daemon/cluster/open.js';
import { createAuthority } from '../../src/daemon/tls/certificates.js';
import { issueIdentity, saveAuthority } from '../../src/daemon/tls/identity.js';
import { scratchDirectory } from './node.js';

// The daemon's cluster parts, inside the test's own process. Each is closed and deleted when its test ends.

export const log = pino({ level: 'silent' });

export function testDirectory() {
  const directory = scratchDirectory();
  onTestFinished(() => rmSync(directory, { recursive: true, force: true }));
  return directory;
}

/** A node's certificate, from a new authority unless one is given. */
export async function testIdentity(authority = undefined) {
  const directory = testDirectory();
  saveAuthority(directory, authority ?? (await createAuthority()));
  return issueIdentity(directory, '127.0.0.1');
}

export async function testBackbone(options = {}) {
  const dataDir = options.dataDir ?? testDirectory();
  const clients = { host: '127.0.0.1', port: 0 };
  const backbone = await openCluster({ clients, picksFreePorts: true, etcd: {}, base: 0, log, ...options, dataDir });
  onTestFinished(() => backbone.close());
  return Object.assign(backbone, { dataDir });
}
