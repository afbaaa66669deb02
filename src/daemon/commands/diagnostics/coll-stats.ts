import { Doc } from '../../../engine/base/bson/document.js';
import { sharesByLeader } from '../../../engine/execution/reads/statistics.js';
import { notAView } from '../../../engine/execution/schema/change.js';
import { onCollection } from '../../access/privileges.js';
import { readScale, storageStatsOf } from '../../reports/collections.js';
import type { WireCommand } from '../../requests/request.js';
import { topologyFor } from '../../wire/topology.js';

/** As in MongoDB, a collection that does not exist is empty. */
const ABSENT = {
  size: 0,
  count: 0,
  storageSize: 0,
  totalSize: 0,
  nindexes: 0,
  totalIndexSize: 0,
  indexSizes: Doc.EMPTY,
};

export const collStats: WireCommand = {
  privileges: onCollection('collStats'),
  async run(request) {
    const { fields, namespace, core, operation } = request;
    const scale = readScale(fields);
    fields.accept('verbose');
    fields.finish();
    await operation.wait(core.barrier());
    const collection = notAView(core.state.catalog.get(namespace));
    if (!collection) return { ns: namespace, ...ABSENT };
    const describe = await storageStatsOf(core, collection, scale);
    const whole = { ns: namespace, ...describe(core.state.ranges.totals(collection.space)) };
    if (topologyFor(request) !== 'router') return whole;
    const shares = [...sharesByLeader(core, collection)];
    return {
      sharded: true,
      ...whole,
      nchunks: core.state.ranges.of(collection.space).length,
      shards: Doc.of(shares.map(([node, share]) => [node, Doc.from(describe(share))])),
    };
  },
};
