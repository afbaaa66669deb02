import { writeNeeds } from '../../access/privileges.js';
import type { WireCommand } from '../../requests/request.js';
import { readBatch, write, writeReply } from '../../requests/writing.js';

export const insert: WireCommand = {
  privileges: (request) => writeNeeds(request, request.namespace, 'insert'),
  role: 'write',
  async run(request) {
    const statements = readBatch(request, 'documents').map((document) => ({ kind: 'insert' as const, document }));
    return writeReply(await write(request, statements));
  },
};
