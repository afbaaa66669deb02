import { Doc } from '../../../engine/base/bson/document.js';
import type { FieldReader } from '../../../engine/base/bson/fields.js';
import { formatValue } from '../../../engine/base/bson/format.js';
import { wholeNumber } from '../../../engine/base/bson/numbers.js';
import type { Value } from '../../../engine/base/bson/value.js';
import { CommandError, unsupported } from '../../../engine/base/errors.js';
import { DOCUMENT_BYTES_MAX } from '../../../engine/base/limits.js';
import { checkDatabaseName } from '../../../engine/base/namespace.js';
import { balancerModeOf, shardsOf } from '../../../engine/execution/reads/config-views.js';
import { existing, notAView } from '../../../engine/execution/schema/change.js';
import { shardCollection as announceSharding } from '../../../engine/execution/schema/sharding.js';
import { databaseTarget, needs } from '../../../engine/storage/access/actions.js';
import { onCluster, onFullNamespace } from '../../access/privileges.js';
import { openQueries } from '../../requests/reading.js';
import type { WireCommand } from '../../requests/request.js';

const ID_KEY = Doc.from({ _id: 1 });

function checkIdKey(fields: FieldReader, name: string): void {
  const key = fields.document(name) ?? fields.missing(name);
  if (key.fields.length === 1 && wholeNumber(key.get('_id')) === 1) return;
  throw unsupported(`the shard key ${formatValue(key)}: every collection is in ranges of { _id: 1 }`);
}

export const listShards: WireCommand = {
  privileges: onCluster('listShards'),
  adminOnly: true,
  async run({ fields, core, operation }) {
    fields.finish();
    await operation.wait(core.barrier());
    return { shards: shardsOf(core.state).map(Doc.from) };
  },
};

/** It is so already, for every database. */
export const enableSharding: WireCommand = {
  privileges: ({ argument }) => needs(databaseTarget(String(argument)), 'enableSharding'),
  adminOnly: true,
  run({ fields, argument }) {
    if (typeof argument !== 'string')
      throw new CommandError('TypeMismatch', 'enableSharding takes the name of a database');
    checkDatabaseName(argument);
    fields.refuse('primaryShard');
    fields.finish();
    return {};
  },
};

export const shardCollection: WireCommand = {
  privileges: onFullNamespace('enableSharding'),
  adminOnly: true,
  async run({ fields, fullNamespace, core, operation, origin }) {
    checkIdKey(fields, 'key');
    const unique = fields.flag('unique') ?? false;
    if ((fields.document('collation')?.get('locale') ?? 'simple') !== 'simple') {
      throw new CommandError('BadValue', "The collation of a shard key must be { locale: 'simple' }");
    }
    fields.refuse('numInitialChunks', 'presplitHashedZones', 'timeseries');
    fields.finish();
    await operation.wait(
      announceSharding(core, fullNamespace, Doc.from({ shardKey: ID_KEY, unique, presplitHashedZones: false }), origin),
    );
    return { collectionsharded: fullNamespace };
  },
};

/** The balancer has no rounds, so it counts as being in one while a range is on its way to another node. */
export const balancerStatus: WireCommand = {
  privileges: onCluster('listShards'),
  adminOnly: true,
  async run({ fields, core, operation }) {
    fields.finish();
    await operation.wait(core.barrier());
    const inBalancerRound = core.state.ranges.placements.movingCount > 0;
    return { mode: balancerModeOf(core.state), inBalancerRound, numBalancerRounds: 0n };
  },
};

/** The `_id`s at which a connector can cut a collection to copy it in parallel. As in MongoDB, a piece is half full. */
export const splitVector: WireCommand = {
  privileges: onFullNamespace('splitVector'),
  async run(request) {
    const { fields, fullNamespace, core } = request;
    checkIdKey(fields, 'keyPattern');
    const chunkBytes =
      fields.count('maxChunkSizeBytes') || (fields.count('maxChunkSize') || fields.missing('maxChunkSize')) * 2 ** 20;
    fields.refuse('min', 'max', 'force', 'maxSplitPoints', 'maxChunkObjects');
    fields.finish();
    const queries = await openQueries(request);
    const { space } = notAView(existing(core, fullNamespace));
    const splitKeys: Doc[] = [];
    if (core.state.ranges.totals(space).bytes < chunkBytes) return { splitKeys };
    let pieceBytes = 0;
    for await (const batch of queries.find(fullNamespace, { filter: Doc.EMPTY, sort: ID_KEY })) {
      for (const document of batch) {
        if (pieceBytes >= chunkBytes / 2) {
          const key = Doc.from({ _id: document.get('_id') as Value }).detach();
          request.replyBytes += key.byteLength + 10;
          if (request.replyBytes > DOCUMENT_BYTES_MAX)
            throw new CommandError('BadValue', 'Too many pieces: raise maxChunkSize');
          splitKeys.push(key);
          pieceBytes = 0;
        }
        pieceBytes += document.byteLength;
      }
    }
    return { splitKeys };
  },
};
