import { dropCollection } from '../../../engine/schema/collections.js';
import type { WireCommand } from '../../requests/request.js';

export const drop: WireCommand = {
  async run({ fields, namespace, core, operation }) {
    fields.finish();
    await operation.wait(dropCollection(core, namespace));
    return { ns: namespace };
  },
};
