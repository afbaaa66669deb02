import { CLUSTER, needs } from '../../../engine/storage/access/actions.js';
import { OWNERSHIP } from '../../access/privileges.js';
import { cursorIdOf } from '../../requests/reading.js';
import type { WireCommand } from '../../requests/request.js';

export const killCursors: WireCommand = {
  privileges({ fields, gateway, connection, grants }) {
    const cursors = (fields.array('cursors') ?? []).flatMap((id) => gateway.cursors.get(cursorIdOf(id)) ?? []);
    const foreign = cursors.filter(({ owner }) => owner !== connection.login?.uuid);
    if (cursors.length > 0 && foreign.length === 0) return OWNERSHIP;
    if (grants.allows('killAnyCursor', CLUSTER)) return [];
    return foreign.flatMap(({ namespace }) => needs(namespace, 'killAnyCursor'));
  },
  role: 'statement',
  readsSnapshots: true,
  run({ fields, gateway }) {
    const ids = (fields.array('cursors') ?? fields.missing('cursors')).map(cursorIdOf);
    fields.finish();
    const cursorsNotFound = ids.filter((id) => !gateway.cursors.get(id));
    return {
      cursorsKilled: ids.filter((id) => gateway.cursors.kill(id)),
      cursorsNotFound,
      cursorsAlive: [],
      cursorsUnknown: [],
    };
  },
};
