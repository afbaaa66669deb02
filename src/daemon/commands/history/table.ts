import { teselaBackupChanges, teselaBackupDone } from '../cluster/backup.js';

export const HISTORY_COMMANDS = { teselaBackupChanges, teselaBackupDone };
