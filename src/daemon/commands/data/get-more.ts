import { CommandError } from '../../../engine/base/errors.js';
import { ChangeStream } from '../../../engine/services/streams/stream.js';
import { inflict } from '../../requests/fail-points.js';
import { cursorIdOf, cursorReply, nextBatch } from '../../requests/reading.js';
import type { Request, WireCommand } from '../../requests/request.js';
import { awaitsChanges, type Cursor } from '../../requests/running/cursors.js';

export const getMore: WireCommand = {
  privileges({ gateway, connection, argument }) {
    const cursor = gateway.cursors.get(cursorIdOf(argument));
    // Another user's cursor is refused in `checkOut`, by an error that does not reveal what it reads.
    return cursor && cursor.owner === connection.login?.uuid ? cursor.needs : [];
  },
  role: 'statement',
  readsSnapshots: true,
  async run(request) {
    const { fields, gateway, connection } = request;
    const id = cursorIdOf(request.argument);
    const namespace = `${request.database}.${fields.string('collection') ?? fields.missing('collection')}`;
    const batchSize = fields.count('batchSize') || Number.POSITIVE_INFINITY;
    fields.finish();
    const cursor = checkOut(request, id, namespace);
    request.subject = namespace;
    request.awaitsChanges = awaitsChanges(cursor);
    if (cursor.source instanceof ChangeStream) {
      request.activity = 'stream';
      cursor.source.connection = connection;
      // Nobody would receive the batch, and the driver resumes with a new cursor.
      connection.onClose = () => gateway.cursors.kill(id);
    } else {
      const { operation } = cursor.source;
      request.continued = {
        operation,
        examinedCount: operation.searches?.examinedCount ?? 0,
        shape: cursor.opening?.shape,
      };
      cursor.source.resume(request.maxTimeMs);
    }

    try {
      const fault = gateway.failPoints?.take('failGetMoreAfterCursorCheckout', 'getMore', namespace, connection);
      if (fault) await inflict(fault, connection);
      const batch =
        cursor.withheld ??
        (await nextBatch(cursor, batchSize, request.maxTimeMs || undefined, connection.replyReservation));
      cursor.withheld = batch;
      gateway.guard.confirm(request);
      cursor.withheld = undefined;
      if (batch.isLast) gateway.cursors.kill(id);
      return cursorReply(request, 'nextBatch', batch, batch.isLast ? 0n : id, cursor);
    } catch (error) {
      if (!cursor.withheld) gateway.cursors.kill(id);
      throw error;
    } finally {
      connection.onClose = undefined;
      gateway.cursors.rest(id);
    }
  },
};

function checkOut(
  { gateway, connection: { login }, session, transaction }: Request,
  id: bigint,
  namespace: string,
): Cursor {
  const cursor = gateway.cursors.get(id);
  if (!cursor) throw new CommandError('CursorNotFound', `cursor id ${id} not found`);
  if (cursor.owner !== login?.uuid || (login && cursor.session !== session)) {
    throw new CommandError('Unauthorized', `cursor id ${id} was not created by the authenticated user in this session`);
  }
  if (cursor.namespace !== namespace) {
    throw new CommandError('Unauthorized', `cursor id ${id} belongs to another namespace`);
  }
  if (cursor.session !== session) throw new CommandError(50738, `cursor id ${id} was created in another session`);
  if (cursor.transaction !== transaction) {
    throw new CommandError(50741, `cursor id ${id} was not created in this transaction`);
  }
  if (cursor.idleSinceMs === undefined) throw new CommandError('CursorInUse', `cursor id ${id} is already in use`);
  cursor.idleSinceMs = undefined;
  return cursor;
}
