import { CommandError } from '../../../engine/base/errors.js';
import { checkDatabaseName, parseNamespace } from '../../../engine/base/namespace.js';
import { fromTimestamp } from '../../../engine/base/time/cluster-time.js';
import { QueryCursor } from '../../../engine/execution/reads/cursor.js';
import { summarizeOperations } from '../../../engine/services/history/operations.js';
import { Scope } from '../../../engine/services/streams/scope.js';
import { originRightsOf } from '../../requests/origins.js';
import { openCursor } from '../../requests/reading.js';
import type { Request, WireCommand } from '../../requests/request.js';
import { watchNeeds } from '../../requests/stream-rights.js';

/** A namespace, a database, or for the cluster the empty string. */
function scopeOf({ argument: name }: Request): Scope {
  if (typeof name !== 'string') {
    throw new CommandError('TypeMismatch', 'teselaOperations takes a namespace, a database, or "" for the cluster');
  }
  if (name.includes('.')) return Scope.of(parseNamespace(name), false);
  if (name !== '') checkDatabaseName(name);
  return Scope.of(`${name || 'admin'}.`, name === '');
}

/** Opens a cursor on what each operation did to a scope, from the time `since` through the time `until`. */
export const teselaOperations: WireCommand = {
  privileges: (request) => watchNeeds(scopeOf(request).name),
  adminOnly: true,
  async run(request) {
    const { fields, core, operation, gateway, connection } = request;
    const [since, until] = [fields.timestamp('since'), fields.timestamp('until')];
    fields.finish();
    const scope = scopeOf(request);
    await operation.wait(core.barrier());
    const after = since && Math.max(0, fromTimestamp(since) - 1);
    const through = until ? Math.min(fromTimestamp(until), core.replica.time) : core.replica.time;
    const maySee = originRightsOf(gateway.guard, connection);
    const summaries = summarizeOperations(core, { scope, after, through, maySee }, operation);
    return openCursor(request, 'admin.$cmd.teselaOperations', new QueryCursor(summaries, operation), {
      batchSize: undefined,
    });
  },
};
