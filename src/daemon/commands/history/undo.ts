import { Doc, type Fields } from '../../../engine/base/bson/document.js';
import { formatValue } from '../../../engine/base/bson/format.js';
import { integer } from '../../../engine/base/bson/value.js';
import { CommandError } from '../../../engine/base/errors.js';
import { isOperationId } from '../../../engine/base/origin.js';
import { toTimestamp } from '../../../engine/base/time/cluster-time.js';
import type { UndoRights } from '../../../engine/services/history/undo/survey.js';
import type { UndoReport } from '../../../engine/services/history/undo/undo.js';
import { describeTarget, type Need, needs } from '../../../engine/storage/access/actions.js';
import { originRightsOf, userOf } from '../../requests/origins.js';
import type { Request, WireCommand } from '../../requests/request.js';
import { watchNeeds } from '../../requests/stream-rights.js';

export const teselaUndo: WireCommand = {
  // Only history can say which collections it will touch, so they are checked as they are found.
  privileges: () => [],
  adminOnly: true,
  async run(request) {
    const { argument: id, fields, engine, operation, connection } = request;
    const isDryRun = fields.flag('dryRun') ?? false;
    fields.finish();
    if (!isOperationId(id)) {
      throw new CommandError(
        'BadValue',
        `teselaUndo takes the sixteen hex digits of an operation, not ${formatValue(id)}`,
      );
    }
    const author = { ...userOf(connection), appName: connection.appName };
    const isAbandoned = () => connection.isClosed;
    return toReply(await engine.undo({ id, isDryRun, author, rights: rightsOf(request), isAbandoned }, operation));
  },
};

function rightsOf(request: Request): UndoRights {
  const check = (needed: readonly Need[]) => {
    const lacking = needed.find(({ action, target }) => !request.grants.allows(action, target));
    if (!lacking) return;
    throw new CommandError(
      'Unauthorized',
      `not authorized to undo that operation: it needs the action ${lacking.action} on ${describeTarget(lacking.target)}`,
    );
  };
  return {
    maySee: originRightsOf(request.gateway.guard, request.connection),
    checkMayWatch: (namespace) => check(watchNeeds(namespace)),
    checkMayWrite: (namespace) => check(needs(namespace, 'insert', 'update', 'remove')),
  };
}

const toReply = (report: UndoReport): Fields => ({
  origin: report.origin,
  clusterTime: toTimestamp(report.time),
  operation: report.operation,
  isAtomic: report.isAtomic,
  collections: report.collections.map(({ namespace, deleted, reverted, reinserted }) =>
    Doc.from({ namespace, deleted: integer(deleted), reverted: integer(reverted), reinserted: integer(reinserted) }),
  ),
  asBeforeCount: integer(report.asBeforeCount),
  leftAloneCount: integer(report.leftAloneCount),
  leftAlone: report.leftAlone.map(({ namespace, documentKey, reason }) => Doc.from({ namespace, documentKey, reason })),
  examples: report.examples.map(({ namespace, documentKey, before, after }) =>
    Doc.from({ namespace, documentKey, before, after }),
  ),
});
