import { rmSync } from 'node:fs';
import { pino } from 'pino';
import { onTestFinished } from 'vitest';
import { openCluster } from '../../src/daemon/cluster/open.js';
import { Identity } from '../../src/daemon/tls/identity.js';
import { scratchDirectory } from './node.js';

// The daemon's cluster parts, inside the test's own process. Each is closed and deleted when its test ends.

export const log = pino({ level: 'silent' });

export function testDirectory() {
  const directory = scratchDirectory();
  onTestFinished(() => rmSync(directory, { recursive: true, force: true }));
  return directory;
}

/** A node's keys. It trusts no other node yet. */
export const testIdentity = () => Identity.open(testDirectory(), '127.0.0.1');

export async function testBackbone(options = {}) {
  const dataDir = options.dataDir ?? testDirectory();
  const clients = { host: '127.0.0.1', port: 0 };
  const [settleJournal, { signal }] = [async () => options.base ?? 0, new AbortController()];
  const defaults = { clients, picksFreePorts: true, etcd: {}, settleJournal, signal, log };
  const backbone = await openCluster({ ...defaults, ...options, dataDir });
  onTestFinished(() => backbone.close());
  return Object.assign(backbone, { dataDir });
}
