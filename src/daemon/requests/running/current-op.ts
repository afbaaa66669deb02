import { Doc } from '../../../engine/base/bson/document.js';
import { formatValue } from '../../../engine/base/bson/format.js';
import { dateAt, integer, type Value } from '../../../engine/base/bson/value.js';
import { CURSOR_IDLE_MS_MAX } from '../../../engine/base/limits.js';
import type { Operation } from '../../../engine/base/time/operation.js';
import type { LocalCore } from '../../../engine/cluster/core.js';
import { QueryCursor } from '../../../engine/execution/reads/cursor.js';
import { TailingCursor } from '../../../engine/execution/reads/tailing.js';
import { type AccountId, homeOf, nameOf } from '../../../engine/storage/access/account.js';
import { kindOf } from '../../statistics/command-statistics.js';
import { shapeOf } from '../../statistics/shape.js';
import type { Connection } from '../../wire/connection.js';
import { ownAddress } from '../../wire/topology.js';
import { lsidOf } from '../sessions.js';
import { awaitsChanges, type Cursor } from './cursors.js';

// Commands and cursors as the entries of MongoDB's `currentOp`.

const SHOWN_COMMAND_BYTES_MAX = 1024;

/** What is shown of a request, and what it takes to stop one. */
export interface RunningCommand {
  readonly name: string;
  readonly argument: Value | undefined;
  readonly database: string;
  readonly command: Doc;
  readonly definition: { readonly holdsSecrets?: true; readonly role?: string };
  readonly connection: Connection;
  readonly session: string | undefined;
  readonly operation: Operation;
  readonly awaitsChanges: boolean;
}

export const effectiveUsersOf = (user: AccountId | undefined): Doc[] =>
  user ? [Doc.from({ user: nameOf(user), db: homeOf(user) })] : [];

/** A long command is cut, as in MongoDB, but keeps the comment by which its sender looks for it. */
export function abridged(command: Doc): Doc {
  const open = Doc.of(command.fields.filter(([name]) => name !== 'documents' && name !== '$clusterTime'));
  if (open.byteLength <= SHOWN_COMMAND_BYTES_MAX) return open;
  const comment = Doc.from({ comment: command.get('comment') });
  return Doc.from({
    $truncated: formatValue(open),
    comment: comment.byteLength <= SHOWN_COMMAND_BYTES_MAX ? comment.get('comment') : undefined,
  });
}

/** @param cursor The one that it reads, if it is a `getMore`. */
export function describeCommand(
  core: LocalCore,
  request: RunningCommand,
  number: number,
  cursor: Cursor | undefined,
): Doc {
  const { clock, nodeId } = core;
  const { name, database, argument, connection, session, operation } = request;
  const runningMs = clock.monotonicMs() - operation.startedMs;
  const namespace = `${database}.${typeof argument === 'string' ? argument.slice(0, 255) : '$cmd'}`;
  const { searches } = cursor?.source instanceof QueryCursor ? cursor.source.operation : operation;
  return Doc.from({
    type: 'op',
    shard: nodeId,
    host: ownAddress(core),
    desc: `conn${connection.id}`,
    connectionId: connection.id,
    client: connection.address,
    appName: connection.appName?.slice(0, 128),
    effectiveUsers: effectiveUsersOf(connection.login?.id),
    active: true,
    currentOpTime: new Date(clock.wallMs()).toISOString(),
    opid: `${nodeId}:${number}`,
    lsid: session && lsidOf(session),
    secs_running: BigInt(Math.floor(runningMs / 1000)),
    microsecs_running: BigInt(Math.floor(runningMs * 1000)),
    op: name === 'delete' ? 'remove' : kindOf(name),
    ns: cursor?.namespace ?? namespace,
    command: request.definition.holdsSecrets ? Doc.of([[name, 'xxx']]) : abridged(request.command),
    commandName: name,
    shape: request.definition.holdsSecrets ? undefined : (cursor?.opening?.shape ?? shapeOf(request.command)),
    planSummary: searches?.planSummary,
    docsExamined: searches && integer(searches.examinedCount),
    cursor: cursor && describeCursor(core, argument as bigint, cursor),
    waitingForChanges: request.awaitsChanges || undefined,
    killPending: operation.isKilled || undefined,
  }).detach();
}

export function describeIdleCursor(core: LocalCore, id: bigint, cursor: Cursor): Doc {
  const { namespace, session, source, opening } = cursor;
  return Doc.from({
    type: 'idleCursor',
    shard: core.nodeId,
    host: ownAddress(core),
    ns: namespace,
    effectiveUsers: effectiveUsersOf(opening?.user),
    lsid: session && lsidOf(session),
    planSummary: source instanceof QueryCursor ? source.operation.searches?.planSummary : undefined,
    cursor: describeCursor(core, id, cursor),
  }).detach();
}

function describeCursor({ clock }: LocalCore, id: bigint, cursor: Cursor): Doc {
  const { source, opening, idleSinceMs, returnedCount, batchCount, idleMsMax } = cursor;
  const idleMs = idleSinceMs === undefined ? 0 : performance.now() - idleSinceMs;
  return Doc.from({
    cursorId: id,
    createdDate: opening && dateAt(opening.atMs),
    lastAccessDate: dateAt(clock.wallMs() - idleMs),
    nDocsReturned: BigInt(returnedCount),
    nBatchesReturned: BigInt(batchCount),
    noCursorTimeout: idleMsMax > CURSOR_IDLE_MS_MAX,
    tailable: awaitsChanges(cursor) || source instanceof TailingCursor,
    awaitData: awaitsChanges(cursor),
    originatingCommand: opening?.command,
  });
}
