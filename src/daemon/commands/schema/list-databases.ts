import { Doc } from '../../../engine/bson/document.js';
import { PLAIN_ENVIRONMENT } from '../../../engine/query/environment.js';
import { compileFilter } from '../../../engine/query/match/compile.js';
import { ANY_PRIVILEGE } from '../../access/privileges.js';
import type { WireCommand } from '../../requests/request.js';
import { measureDatabase } from './db-stats.js';

export const listDatabases: WireCommand = {
  privileges: ANY_PRIVILEGE,
  adminOnly: true,
  async run({ fields, core, operation }) {
    const matches = compileFilter(fields.document('filter') ?? Doc.EMPTY, PLAIN_ENVIRONMENT);
    const nameOnly = fields.flag('nameOnly');
    fields.accept('authorizedDatabases');
    fields.finish();
    await operation.wait(core.barrier());
    const describe = (name: string) =>
      Doc.from(nameOnly ? { name } : { name, sizeOnDisk: BigInt(measureDatabase(core, name).bytes), empty: false });
    const databases = core.state.catalog
      .databases()
      .map(describe)
      .filter((entry) => matches(entry));
    if (nameOnly) return { databases };
    const totalSize = databases.reduce((total, entry) => total + (entry.get('sizeOnDisk') as bigint), 0n);
    return { databases, totalSize, totalSizeMb: totalSize >> 20n };
  },
};
