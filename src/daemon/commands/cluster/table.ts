import { teselaBackup, teselaBackupChanges, teselaBackupDone, teselaBackupRead } from './backup.js';
import { teselaInvite, teselaRemoveNode, teselaRotateKeys } from './nodes.js';
import { getClusterParameter, setClusterParameter } from './parameters.js';
import { mergeChunks, moveRange, split, teselaRanges } from './ranges.js';
import { balancerStatus, enableSharding, listShards, shardCollection, splitVector } from './sharding.js';
import { teselaHealth, teselaStatus } from './status.js';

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
  teselaBackupChanges,
  teselaBackupDone,
  teselaBackupRead,
  teselaHealth,
  teselaInvite,
  teselaRanges,
  teselaRemoveNode,
  teselaRotateKeys,
  teselaStatus,
};
