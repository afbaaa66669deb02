import { abortTransaction } from './abort-transaction.js';
import { commitTransaction } from './commit-transaction.js';
import { endSessions, killAllSessions } from './end-sessions.js';
import { refreshSessions, startSession } from './start-session.js';

export const SESSION_COMMANDS = {
  abortTransaction,
  commitTransaction,
  endSessions,
  killAllSessions,
  killSessions: endSessions,
  refreshSessions,
  startSession,
};
