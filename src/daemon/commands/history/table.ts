import { teselaOperations } from './operations.js';
import { teselaUndo } from './undo.js';

export const HISTORY_COMMANDS = { teselaOperations, teselaUndo };
