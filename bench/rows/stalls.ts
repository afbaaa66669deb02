import { MongoClient } from 'mongodb';
import { longestStallMs } from '../harness/pinger.js';
import type { Scope } from '../harness/scope.js';
import { TeselaNode } from '../servers/tesela.js';
import { startClusterNode } from '../servers/tesela-cluster.js';
import { type Row, requireSingleNode } from './row.js';
import { LIMIT_LOADS } from './stall-limits.js';
import { STALL_LOADS, type StallLoad } from './stall-loads.js';

/** Each load has nodes of its own, so that none pays for what another left behind. Gives the one for its client. */
async function startNodes(scope: Scope, { cluster }: StallLoad): Promise<TeselaNode> {
  if (cluster) {
    const founder = await startClusterNode(scope, undefined);
    return cluster === 'of one' ? founder : startClusterNode(scope, founder, { flags: ['--avoid-storing'] });
  }
  const node = new TeselaNode(scope, { port: 0 });
  await node.start();
  return node;
}

export const STALL_ROWS: readonly Row[] = [...STALL_LOADS, ...LIMIT_LOADS].map((load) => ({
  name: `stall-${load.name}`,
  figures: [
    { key: 'stall', label: `Longest stall under ${load.label}`, unit: 'ms' },
    { key: 'time', label: `Time of ${load.label}`, unit: 'ms' },
  ],
  async measure(setting) {
    requireSingleNode(setting);
    const { scope, meter, scaled } = setting;
    const { uri } = await startNodes(scope, load);
    const client = new MongoClient(uri, { directConnection: true, maxPoolSize: 0, maxConnecting: 50 });
    scope.defer(() => client.close());
    const db = client.db('stalls');
    const work = await load.prepare({ client, db, items: db.collection('items'), scaled });
    let elapsedMs = 0;
    const stallMs = await longestStallMs(scope, uri, async () => {
      elapsedMs = await meter.time(work);
    });
    return [stallMs, elapsedMs];
  },
}));
