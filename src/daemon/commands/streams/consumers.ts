import { Doc } from '../../../engine/base/bson/document.js';
import { integer } from '../../../engine/base/bson/value.js';
import { describeShare } from '../../../engine/base/keys/share.js';
import { dateOf, toTimestamp } from '../../../engine/base/time/cluster-time.js';
import { acknowledge, acknowledgeIn } from '../../../engine/services/streams/consumers/acknowledging.js';
import { dropConsumer } from '../../../engine/services/streams/consumers/change.js';
import { parseConsumerName } from '../../../engine/services/streams/features.js';
import { lagOf } from '../../../engine/services/streams/report.js';
import { CLUSTER } from '../../../engine/storage/access/actions.js';
import { parseToken, parseTokenText } from '../../../engine/storage/history/token.js';
import type { ClusterState } from '../../../engine/storage/state/cluster-state.js';
import type { Consumer } from '../../../engine/storage/state/consumers.js';
import { ANY_PRIVILEGE } from '../../access/privileges.js';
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

export const teselaConsumers: WireCommand = {
  privileges: ANY_PRIVILEGE,
  adminOnly: true,
  async run(request) {
    const { fields, core, operation } = request;
    fields.finish();
    await operation.wait(core.barrier());
    const seesAll = request.grants.allows('inprog', CLUSTER) || managesConsumers(request);
    const consumers = core.state.consumers
      .list()
      .filter(([, { follows }]) => seesAll || mayWatch(request, follows?.scope ?? ''))
      .map(([name, consumer]) => consumerDocument(core.state, name, consumer));
    return { consumers };
  },
};

export function consumerDocument(state: ClusterState, name: string, consumer: Consumer): Doc {
  const { follows, token, floorMax, movedAt } = consumer;
  const { time, copy } = parseTokenText(token);
  const { lagMs, headroomMs } = lagOf(state, floorMax, name);
  return Doc.from({
    name,
    scope: follows?.scope ?? null,
    partition: follows?.share ? describeShare(follows.share) : null,
    state: floorMax < state.head.historyFloor ? 'lost' : copy ? 'copying' : 'following',
    position: toTimestamp(time),
    movedAt: dateOf(movedAt),
    lagMs: integer(lagMs),
    headroomMs: integer(headroomMs),
  });
}
