import { Doc } from '../../../engine/base/bson/document.js';
import { PLAIN_ENVIRONMENT } from '../../../engine/query/environment.js';
import { compileFilter } from '../../../engine/query/match/compile.js';
import { CLUSTER } from '../../../engine/storage/access/actions.js';
import { onCluster } from '../../access/privileges.js';
import type { WireCommand } from '../../requests/request.js';
import { measureDatabase } from './db-stats.js';

export const listDatabases: WireCommand = {
  privileges: ({ fields }) => (fields.flag('authorizedDatabases') === false ? onCluster('listDatabases')() : []),
  adminOnly: true,
  async run(request) {
    const { fields, core, operation } = request;
    const matches = compileFilter(fields.document('filter') ?? Doc.EMPTY, PLAIN_ENVIRONMENT);
    const nameOnly = fields.flag('nameOnly');
    const onlyAuthorized = fields.flag('authorizedDatabases');
    fields.finish();
    await operation.wait(core.barrier());
    const { grants } = request;
    const seesAll = !onlyAuthorized && grants.allows('listDatabases', CLUSTER);
    const describe = (name: string) =>
      Doc.from(nameOnly ? { name } : { name, sizeOnDisk: BigInt(measureDatabase(core, name).bytes), empty: false });
    const databases = core.state.catalog
      .databases()
      .filter(
        (name) => seesAll || core.state.catalog.list(name).some(({ namespace }) => grants.reachesCollection(namespace)),
      )
      .map(describe)
      .filter((entry) => matches(entry));
    if (nameOnly) return { databases };
    const totalSize = databases.reduce((total, entry) => total + (entry.get('sizeOnDisk') as bigint), 0n);
    return { databases, totalSize, totalSizeMb: totalSize >> 20n };
  },
};
