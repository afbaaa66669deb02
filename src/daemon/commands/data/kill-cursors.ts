import { cursorIdOf } from '../../requests/reading.js';
import type { WireCommand } from '../../requests/request.js';

export const killCursors: WireCommand = {
  privileges: () => [],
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
