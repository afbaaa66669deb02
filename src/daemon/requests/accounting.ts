import { wholeNumber } from '../../engine/base/bson/numbers.js';
import { nameOfCode } from '../../engine/base/errors.js';
import { SLOW_OPERATION_MS } from '../../engine/base/limits.js';
import { describeAccount } from '../../engine/storage/access/account.js';
import { shapeOf } from '../statistics/shape.js';
import type { SlowOperation } from '../statistics/slow-log.js';
import type { Request } from './request.js';

const NAME_LENGTH_MAX = 128;

/**
 * Counts a command that has ended, and logs it if it was slow.
 *
 * @param errorName The name of the code that it failed with, if it did.
 */
export function account(request: Request, errorName: string | undefined): void {
  const { name, definition, core, gateway, operation, written } = request;
  const { statistics, slowLog } = gateway;
  const nowMs = core.clock.monotonicMs();
  const elapsedMs = request.awaitsChanges ? undefined : nowMs - operation.startedMs;
  const [isWrite, hasFailed] = [definition.role === 'write', errorName !== undefined];
  statistics.record({ name, isWrite, namespace: request.subject, elapsedMs, hasFailed });
  // `findAndModify` fails as a whole with the error of its statement, which the dispatcher has counted.
  if (written && !hasFailed) {
    for (const error of written.errors) statistics.countError(nameOfCode(wholeNumber(error.get('code')) ?? 0));
  }
  const { slowOperationMs = SLOW_OPERATION_MS } = core.state.head.settings;
  if (slowOperationMs !== null && elapsedMs !== undefined && elapsedMs >= slowOperationMs) {
    slowLog.add(nowMs, () => describeSlow(request, elapsedMs, errorName));
  }
}

/** It holds no value from a document, and so no error's message either, which may quote one. */
function describeSlow(request: Request, elapsedMs: number, errorName: string | undefined): SlowOperation {
  const { name, database, subject, command, definition, connection, written, continued } = request;
  const { searches } = continued?.operation ?? request.operation;
  const comment = definition.holdsSecrets ? undefined : command.get('comment');
  return {
    command: name,
    ns: subject ?? database,
    durationMs: Math.round(elapsedMs),
    shape: definition.holdsSecrets ? undefined : (continued?.shape ?? shapeOf(command)),
    plan: searches?.planSummary,
    examined: searches && searches.examinedCount - (continued?.examinedCount ?? 0),
    returned: request.returnedCount,
    matched: written?.matched,
    modified: written?.modified,
    writeErrors: written?.errors.length || undefined,
    error: errorName,
    comment: typeof comment === 'string' ? comment.slice(0, NAME_LENGTH_MAX) : undefined,
    appName: connection.appName?.slice(0, NAME_LENGTH_MAX),
    user: connection.login && describeAccount(connection.login.id),
    client: connection.address,
  };
}
