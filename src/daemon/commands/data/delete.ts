import { CommandError } from '../../../engine/errors.js';
import { onCollection } from '../../access/privileges.js';
import { readHint } from '../../requests/reading.js';
import type { WireCommand } from '../../requests/request.js';
import { readStatements, write, writeReply } from '../../requests/writing.js';

export const deleteCommand: WireCommand = {
  privileges: onCollection('remove'),
  role: 'write',
  async run(request) {
    const statements = readStatements(request, 'deletes', (fields) => {
      const limit = fields.count('limit') ?? fields.missing('limit');
      if (limit > 1) {
        throw new CommandError('FailedToParse', `The limit field in delete objects must be 0 or 1. Got ${limit}`);
      }
      const filter = fields.document('q') ?? fields.missing('q');
      return {
        kind: 'delete',
        filter,
        multi: limit === 0,
        collation: fields.document('collation'),
        hint: readHint(fields),
      };
    });
    return writeReply(await write(request, statements));
  },
};
