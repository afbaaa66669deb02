import { join } from 'node:path';

/** A backup and a recovery copy no key, since the old cluster's may be in other hands. */
export const newAuthorityNote = (dataDir: string): string =>
  'The new cluster has a new certificate authority. If its nodes run with --tls, clients need ' +
  `${join(dataDir, 'cluster/ca.crt')}, which the first start makes.`;
