import { teselaBackup, teselaBackupRead } from './backup.js';
import { teselaInvite, teselaRemoveNode } from './nodes.js';
import { getClusterParameter, setClusterParameter } from './parameters.js';
import { mergeChunks, moveRange, split, teselaRanges } from './ranges.js';
import { teselaStatus } from './status.js';

export const CLUSTER_COMMANDS = {
  getClusterParameter,
  mergeChunks,
  moveRange,
  setClusterParameter,
  split,
  teselaBackup,
  teselaBackupRead,
  teselaInvite,
  teselaRanges,
  teselaRemoveNode,
  teselaStatus,
};
