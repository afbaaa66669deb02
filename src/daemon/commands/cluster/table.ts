import { teselaBackup, teselaBackupRead } from './backup.js';
import { teselaInvite, teselaRemoveNode } from './nodes.js';
import { getClusterParameter, setClusterParameter } from './parameters.js';
import { mergeChunks, moveRange, split, teselaRanges } from './ranges.js';
import { balancerStatus, enableSharding, listShards, shardCollection, splitVector } from './sharding.js';
import { teselaStatus } from './status.js';

export const CLUSTER_COMMANDS = {
  balancerStatus,
  enableSharding,
  getClusterParameter,
  listShards,
  mergeChunks,
  moveRange,
  setClusterParameter,
  shardCollection,
  split,
  splitVector,
  teselaBackup,
  teselaBackupRead,
  teselaInvite,
  teselaRanges,
  teselaRemoveNode,
  teselaStatus,
};
