import type { WireCommand } from '../../requests/request.js';
import { readBatch, write, writeReply } from '../../requests/writing.js';

export const insert: WireCommand = {
  role: 'write',
  async run(request) {
    const statements = readBatch(request, 'documents').map((document) => ({ kind: 'insert' as const, document }));
    return writeReply(await write(request, statements));
  },
};
