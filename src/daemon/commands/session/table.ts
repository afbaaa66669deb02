import { abortTransaction } from './abort-transaction.js';
import { commitTransaction } from './commit-transaction.js';
import { endSessions, killAllSessions } from './end-sessions.js';

export const SESSION_COMMANDS = {
  abortTransaction,
  commitTransaction,
  endSessions,
  killAllSessions,
  killSessions: endSessions,
};
