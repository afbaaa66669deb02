import { Double, integer } from '../../../engine/base/bson/value.js';
import { unsupported } from '../../../engine/base/errors.js';
import type { LocalCore } from '../../../engine/cluster/core.js';
import { indexBytesPerDocument } from '../../../engine/execution/reads/statistics.js';
import { onDatabase } from '../../access/privileges.js';
import { readScale } from '../../reports/collections.js';
import type { Request, WireCommand } from '../../requests/request.js';

/** Sizes are those of the documents. They are stored as they are, so that is their storage too. */
export function measureDatabase({ state }: LocalCore, database: string) {
  const total = { collections: 0, views: 0, indexes: 0, documents: 0, bytes: 0 };
  for (const { view, secondaryIndexes, space } of state.catalog.list(database)) {
    const { documents, bytes } = state.ranges.totals(space);
    total[view ? 'views' : 'collections']++;
    total.indexes += view ? 0 : secondaryIndexes.length + 1;
    total.documents += documents;
    total.bytes += bytes;
  }
  return total;
}

async function indexBytesOf({ core, database, operation }: Request): Promise<number> {
  let total = 0;
  for (const collection of core.state.catalog.list(database).filter(({ view }) => !view)) {
    await operation.pause();
    const { documents } = core.state.ranges.totals(collection.space);
    for (const bytes of (await indexBytesPerDocument(core, collection)).values())
      total += Math.round(bytes * documents);
  }
  return total;
}

export const dbStats: WireCommand = {
  privileges: onDatabase('dbStats'),
  async run(request) {
    const { fields, database, core, operation } = request;
    const scale = readScale(fields);
    if (fields.flag('freeStorage')) throw unsupported('the option dbStats.freeStorage');
    fields.finish();
    await operation.wait(core.barrier());
    const { collections, views, indexes, documents, bytes } = measureDatabase(core, database);
    const indexBytes = await indexBytesOf(request);
    const { freeBytes, totalBytes } = core.replica.store.disk;
    return {
      db: database,
      collections,
      views,
      objects: integer(documents),
      avgObjSize: new Double(documents && bytes / documents),
      dataSize: new Double(bytes / scale),
      storageSize: new Double(bytes / scale),
      indexes,
      indexSize: new Double(indexBytes / scale),
      totalSize: new Double((bytes + indexBytes) / scale),
      scaleFactor: integer(scale),
      fsUsedSize: new Double((totalBytes - freeBytes) / scale),
      fsTotalSize: new Double(totalBytes / scale),
    };
  },
};
