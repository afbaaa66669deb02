import { Double, integer } from '../../../engine/bson/value.js';
import type { Core } from '../../../engine/core.js';
import { unsupported } from '../../../engine/errors.js';
import { onDatabase } from '../../access/privileges.js';
import type { WireCommand } from '../../requests/request.js';

/** Sizes are those of the documents. All collections share one file, so none has a storage size of its own. */
export function measureDatabase({ state }: Core, database: string) {
  const total = { collections: 0, views: 0, indexes: 0, documents: 0, bytes: 0 };
  for (const { view, indexes, space } of state.catalog.list(database)) {
    const { documents, bytes } = state.ranges.totals(space);
    total[view ? 'views' : 'collections']++;
    total.indexes += view ? 0 : indexes.length + 1;
    total.documents += documents;
    total.bytes += bytes;
  }
  return total;
}

export const dbStats: WireCommand = {
  privileges: onDatabase('dbStats'),
  async run({ fields, database, core, operation }) {
    const scale = fields.count('scale') || 1;
    if (fields.flag('freeStorage')) throw unsupported('the option dbStats.freeStorage');
    fields.finish();
    await operation.wait(core.barrier());
    const { collections, views, indexes, documents, bytes } = measureDatabase(core, database);
    return {
      db: database,
      collections,
      views,
      objects: integer(documents),
      avgObjSize: new Double(documents && bytes / documents),
      dataSize: new Double(bytes / scale),
      indexes,
      scaleFactor: integer(scale),
    };
  },
};
