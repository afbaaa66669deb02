import type { Document } from 'mongodb';
import { elapsedCell } from '../output/cells.js';
import type { Columns } from '../output/result.js';
import type { Admin } from './admin.js';

/** A command that is running. */
export interface OperationInfo {
  id: string;
  node: string;
  command: string;
  namespace: string;
  runningMs: number;
  /** `waiting` is a `getMore` that waits for changes, and `killed` ends at its next pause. */
  state: 'running' | 'waiting' | 'killed';
  /** Null until it has searched a collection. */
  plan: string | null;
  examined: number | null;
  /** The command without its values. */
  shape: string | null;
  comment: string | null;
  user: string | null;
  appName: string | null;
  client: string;
}

function toOperation(entry: Document): OperationInfo {
  const [login] = entry.effectiveUsers;
  const { comment } = entry.cursor?.originatingCommand ?? entry.command;
  return {
    id: entry.opid,
    node: entry.shard,
    command: entry.commandName,
    namespace: entry.ns.replace(/\.\$cmd$/, ''),
    runningMs: Math.floor(entry.microsecs_running / 1000),
    state: entry.killPending ? 'killed' : entry.waitingForChanges ? 'waiting' : 'running',
    plan: entry.planSummary ?? null,
    examined: entry.docsExamined ?? null,
    shape: entry.shape ?? null,
    comment: typeof comment === 'string' ? comment : null,
    user: login ? `${login.user}@${login.db}` : null,
    appName: entry.appName ?? null,
    client: entry.client,
  };
}

/** Those of every node that answers, the longest first. */
export async function listOperations(
  admin: Admin,
  { includesWaiting = false, runningMsMin = 0 },
): Promise<{ operations: OperationInfo[]; unreachable: string[] }> {
  const { inprog, unreachable = [] } = await admin.run<{ inprog: Document[]; unreachable?: string[] }>({
    currentOp: 1,
    commandName: { $ne: 'currentOp' },
    microsecs_running: { $gte: 1000 * runningMsMin },
    ...(!includesWaiting && { waitingForChanges: { $ne: true } }),
  });
  return { operations: inprog.map(toOperation).sort((a, b) => b.runningMs - a.runningMs), unreachable };
}

export const OPERATION_COLUMNS: Columns<OperationInfo> = {
  id: (operation) => operation.id,
  time: (operation) => elapsedCell(operation.runningMs),
  state: (operation) => operation.state,
  command: (operation) => operation.command,
  on: (operation) => operation.namespace,
  plan: (operation) => operation.plan ?? '',
  examined: (operation) => operation.examined ?? '',
  client: (operation) => operation.appName ?? operation.user ?? operation.client,
};
