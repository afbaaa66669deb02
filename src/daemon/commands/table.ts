import type { WireCommand } from '../requests/request.js';
import { ACCESS_COMMANDS } from './access/table.js';
import { CLUSTER_COMMANDS } from './cluster/table.js';
import { DATA_COMMANDS } from './data/table.js';
import { listCommandsOf } from './diagnostics/list-commands.js';
import { DIAGNOSTIC_COMMANDS } from './diagnostics/table.js';
import { HISTORY_COMMANDS } from './history/table.js';
import { SCHEMA_COMMANDS } from './schema/table.js';
import { SERVER_COMMANDS } from './server/table.js';
import { SESSION_COMMANDS } from './session/table.js';
import { STREAM_COMMANDS } from './streams/table.js';

/** A Map, because the client picks the key and `constructor` is not a command. */
export const COMMANDS: ReadonlyMap<string, WireCommand> = new Map<string, WireCommand>(
  Object.entries({
    ...ACCESS_COMMANDS,
    ...CLUSTER_COMMANDS,
    ...DATA_COMMANDS,
    ...DIAGNOSTIC_COMMANDS,
    ...HISTORY_COMMANDS,
    ...SCHEMA_COMMANDS,
    ...SERVER_COMMANDS,
    ...SESSION_COMMANDS,
    ...STREAM_COMMANDS,
    listCommands: listCommandsOf(() => COMMANDS),
  }),
);
