import { onTestFinished } from 'vitest';
import { IsolatedNetwork } from './network.js';
import { SeededCluster } from './seeded-cluster.js';

/** A cluster whose nodes each have a host of their own, between which links can be cut. It lasts for one test. */
export async function startNetworkedCluster(size) {
  const network = new IsolatedNetwork();
  onTestFinished(() => network.remove());
  const cluster = new SeededCluster(Array(size).fill(undefined), ['--insecure'], network);
  onTestFinished(() => cluster.dispose());
  await cluster.restart(...cluster.nodes);
  return { cluster, network };
}

export const machinesOf = (nodes) => nodes.map(({ machine }) => machine);

export const peerPortOf = (cluster) => cluster.port + 1000;
