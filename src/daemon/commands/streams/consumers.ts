import { Doc } from '../../../engine/base/bson/document.js';
import { integer, Timestamp, type Value } from '../../../engine/base/bson/value.js';
import { CommandError } from '../../../engine/base/errors.js';
import { describePartition } from '../../../engine/base/keys/partition.js';
import { dateOf, fromTimestamp, toTimestamp } from '../../../engine/base/time/cluster-time.js';
import { acknowledge, acknowledgeIn } from '../../../engine/services/streams/consumers/acknowledging.js';
import { dropConsumer } from '../../../engine/services/streams/consumers/change.js';
import { ConsumerStream } from '../../../engine/services/streams/consumers/consumer-stream.js';
import { isUnconfirmed, type SeekTarget, seek } from '../../../engine/services/streams/consumers/seeking.js';
import type { Attendance } from '../../../engine/services/streams/consumers/takeover.js';
import { parseConsumerName } from '../../../engine/services/streams/features.js';
import { lagOf } from '../../../engine/services/streams/report.js';
import { CLUSTER } from '../../../engine/storage/access/actions.js';
import { parseToken, parseTokenText } from '../../../engine/storage/history/token.js';
import type { ClusterState } from '../../../engine/storage/state/cluster-state.js';
import type { Consumer } from '../../../engine/storage/state/consumers.js';
import { ANY_PRIVILEGE } from '../../access/privileges.js';
import { cursorIdOf } from '../../requests/reading.js';
import type { WireCommand } from '../../requests/request.js';
import { claimantOf, managesConsumers, mayWatch } from '../../requests/stream-rights.js';

// What these commands need depends on what the consumer follows, which is known only once the node has caught up.

export const teselaAck: WireCommand = {
  privileges: ANY_PRIVILEGE,
  role: 'statement',
  async run(request) {
    const { fields, core, transaction, operation } = request;
    const name = parseConsumerName(request.argument);
    const token = parseToken(fields.document('token') ?? fields.missing('token'));
    fields.finish();
    const acknowledgement = { name, token, claimant: claimantOf(request) };
    if (!transaction) return { moved: await operation.wait(acknowledge(core, acknowledgement)) };
    await operation.wait(acknowledgeIn(core, transaction, acknowledgement));
    return { moved: true };
  },
};

export const teselaDropConsumer: WireCommand = {
  privileges: ANY_PRIVILEGE,
  async run(request) {
    const name = parseConsumerName(request.argument);
    request.fields.finish();
    await request.operation.wait(dropConsumer(request.core, name, claimantOf(request)));
    return {};
  },
};

export const teselaSeekConsumer: WireCommand = {
  privileges: ANY_PRIVILEGE,
  async run(request) {
    const { fields, core, operation } = request;
    const name = parseConsumerName(request.argument);
    const target = parseSeekTarget(fields.value('to') ?? fields.missing('to'));
    fields.finish();
    await operation.wait(seek(core, name, target, claimantOf(request)));
    return {};
  },
};

function parseSeekTarget(to: Value): SeekTarget {
  if (to === 'now' || to === 'stored') return to;
  if (to instanceof Timestamp) return fromTimestamp(to);
  if (to instanceof Doc) return parseToken(to);
  throw new CommandError('BadValue', "teselaSeekConsumer.to must be a resume token, a timestamp, 'now' or 'stored'");
}

/** Says that the client of a consumer's cursor is alive, however long it is taking over a batch. */
export const teselaHeartbeat: WireCommand = {
  privileges: ANY_PRIVILEGE,
  run({ fields, argument, gateway, connection }) {
    fields.finish();
    const id = cursorIdOf(argument);
    const cursor = gateway.cursors.get(id);
    if (!(cursor?.source instanceof ConsumerStream) || cursor.owner !== connection.login?.uuid) {
      throw new CommandError('CursorNotFound', `cursor id ${id} not found`);
    }
    cursor.source.connection = connection;
    cursor.source.noteHeartbeat();
    if (cursor.idleSinceMs !== undefined) gateway.cursors.rest(id);
    return {};
  },
};

export const teselaConsumers: WireCommand = {
  privileges: ANY_PRIVILEGE,
  adminOnly: true,
  async run(request) {
    const { fields, core, gateway, operation } = request;
    const only = fields.string('name');
    fields.finish();
    await operation.wait(core.barrier());
    if (core.state.consumers.count === 0) return { consumers: [] };
    const attendance = await operation.wait(gateway.rollCall.take());
    const seesAll = request.grants.allows('inprog', CLUSTER) || managesConsumers(request);
    const consumers = core.state.consumers
      .list()
      .filter(([name]) => only === undefined || name === only)
      .filter(([, { follows }]) => seesAll || mayWatch(request, follows?.scope ?? ''))
      .map(([name, consumer]) => consumerDocument(core.state, name, consumer, attendance));
    return { consumers };
  },
};

function stateOf(state: ClusterState, consumer: Consumer, isAttended: boolean): string {
  if (consumer.floorMax < state.head.historyFloor) return 'lost';
  if (isUnconfirmed(state, consumer)) return 'unconfirmed';
  if (!isAttended) return 'disconnected';
  return parseTokenText(consumer.token).copy ? 'copying' : 'following';
}

export function consumerDocument(state: ClusterState, name: string, consumer: Consumer, attendance: Attendance): Doc {
  const { follows, token, floorMax, movedAt, soughtAt } = consumer;
  const { lagMs, headroomMs } = lagOf(state, floorMax, name);
  return Doc.from({
    name,
    scope: follows?.scope ?? null,
    partition: follows?.share ? describePartition(follows.share) : null,
    state: stateOf(state, consumer, attendance.consumers.has(name)),
    position: toTimestamp(parseTokenText(token).time),
    token,
    began: follows?.began ?? null,
    movedAt: dateOf(movedAt),
    soughtAt: soughtAt ? toTimestamp(soughtAt) : null,
    lagMs: integer(lagMs),
    headroomMs: integer(headroomMs),
  });
}
