import { dropCollection } from '../../../engine/execution/schema/collections.js';
import { onCollection } from '../../access/privileges.js';
import type { WireCommand } from '../../requests/request.js';

export const drop: WireCommand = {
  privileges: onCollection('dropCollection'),
  async run({ fields, namespace, core, operation, origin }) {
    fields.finish();
    await operation.wait(dropCollection(core, namespace, origin));
    return { ns: namespace };
  },
};
