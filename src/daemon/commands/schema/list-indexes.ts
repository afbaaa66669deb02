import { existing, notAView } from '../../../engine/execution/schema/change.js';
import { onCollection } from '../../access/privileges.js';
import { listCursor, readBatchSize } from '../../requests/reading.js';
import type { WireCommand } from '../../requests/request.js';

export const listIndexes: WireCommand = {
  privileges: onCollection('listIndexes'),
  async run(request) {
    const { fields, namespace, core, operation } = request;
    const batchSize = readBatchSize(fields.document('cursor'));
    fields.finish();
    await operation.wait(core.barrier());
    const { idIndexSpec, secondaryIndexes } = notAView(existing(core, namespace));
    const ready = secondaryIndexes.filter(({ builder }) => !builder).map(({ spec }) => spec);
    return listCursor(request, namespace, [idIndexSpec, ...ready], batchSize);
  },
};
