import { Doc } from '../../../engine/base/bson/document.js';
import { integer } from '../../../engine/base/bson/value.js';
import { CommandError } from '../../../engine/base/errors.js';
import { toTimestamp } from '../../../engine/base/time/cluster-time.js';
import { parseProgress } from '../../../engine/services/streams/copy-progress.js';
import { lagOf } from '../../../engine/services/streams/report.js';
import { floorNeededBy } from '../../../engine/services/streams/resuming.js';
import { parseToken, TokenKind } from '../../../engine/storage/history/token.js';
import type { ClusterState } from '../../../engine/storage/state/cluster-state.js';
import { ANY_PRIVILEGE } from '../../access/privileges.js';
import type { WireCommand } from '../../requests/request.js';
import { watchNeeds } from '../../requests/stream-rights.js';

const KIND_NAMES = new Map<number, string>([
  [TokenKind.event, 'event'],
  [TokenKind.invalidate, 'invalidate'],
]);

/** What `teselaStatus` says of history, and `listCollections` of the `scope`, for those who may only watch. */
export const teselaHistory: WireCommand = {
  privileges({ fields }) {
    const scope = fields.string('scope');
    return scope === undefined ? [] : watchNeeds(scope);
  },
  adminOnly: true,
  async run({ fields, core, operation }) {
    const scope = fields.string('scope');
    fields.finish();
    await operation.wait(core.barrier());
    const { time, history, state } = core.replica;
    const [oldestTime, newestTime] = [history.oldestTime, time].map(toTimestamp);
    const collection = scope ? state.catalog.get(scope) : undefined;
    const exists = scope ? collection !== undefined || state.catalog.databases().includes(scope) : undefined;
    const keepsImages = scope === undefined ? undefined : keepsAnyImages(state, scope);
    const { clusterId } = state.head;
    const { firstClusterId } = state.lineage;
    return { clusterId, firstClusterId, oldestTime, newestTime, exists, keepsImages };
  },
};

/** Undefined if the scope has no collection yet. */
function keepsAnyImages({ catalog }: ClusterState, scope: string): boolean | undefined {
  const all = scope.includes('.') ? [catalog.get(scope)] : catalog.list(scope || undefined);
  const collections = all.filter((collection) => collection !== undefined);
  return collections.length > 0 ? collections.some(({ namespace }) => catalog.keepsImages(namespace)) : undefined;
}

/** Says nothing of any collection: only what the token holds, and what trying it on a stream would show. */
export const teselaToken: WireCommand = {
  privileges: ANY_PRIVILEGE,
  adminOnly: true,
  async run({ fields, argument, core, operation }) {
    fields.finish();
    if (!(argument instanceof Doc)) throw new CommandError('TypeMismatch', 'teselaToken takes a resume token');
    const token = parseToken(argument);
    await operation.wait(core.barrier());
    const { state, replica } = core;
    const floor = floorNeededBy(token);
    const foreignness = state.lineage.objectionTo(token);
    const objection = foreignness ?? (floor < state.head.historyFloor ? 'its position has left history' : undefined);
    return {
      clusterTime: toTimestamp(token.time),
      clusterId: token.clusterId,
      kind: KIND_NAMES.get(token.kind) ?? 'progress',
      fragment: token.fragment || undefined,
      copied: token.copy && integer(parseProgress(token.copy).count),
      ofConsumer: token.reader !== undefined,
      resumes: objection === undefined,
      reason: objection,
      isForeign: foreignness !== undefined,
      headroomMs: integer(objection ? 0 : lagOf(state, floor).headroomMs),
      oldestTime: toTimestamp(replica.history.oldestTime),
    };
  },
};
