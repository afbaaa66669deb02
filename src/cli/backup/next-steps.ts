import { join } from 'node:path';

/** What an operator must still do after a restore or a recovery. Neither copies a key, which may be in other hands. */
export const describeNextSteps = (dataDir: string): string =>
  'The new cluster has a new certificate authority. If its nodes run with --tls, clients need ' +
  `${join(dataDir, 'cluster/ca.crt')}, which the first start makes.\n` +
  'If the cluster has consumers, they cannot be read until you move each with "consumer seek", or drop it.';
