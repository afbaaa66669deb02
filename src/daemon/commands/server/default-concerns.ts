import { Doc } from '../../../engine/base/bson/document.js';
import { dateAt } from '../../../engine/base/bson/value.js';
import { onCluster } from '../../access/privileges.js';
import type { WireCommand } from '../../requests/request.js';

/** They cannot be changed: every write is durable on a majority, and every read sees only such writes. */
export const getDefaultRWConcern: WireCommand = {
  privileges: onCluster('getDefaultRWConcern'),
  adminOnly: true,
  run({ fields, core }) {
    fields.accept('inMemory');
    fields.finish();
    return {
      defaultReadConcern: Doc.from({ level: 'local' }),
      defaultWriteConcern: Doc.from({ w: 'majority', wtimeout: 0 }),
      defaultWriteConcernSource: 'implicit',
      defaultReadConcernSource: 'implicit',
      localUpdateWallClockTime: dateAt(core.clock.wallMs()),
    };
  },
};
