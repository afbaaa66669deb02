import type { FieldReader } from '../../../engine/base/bson/fields.js';
import { CommandError } from '../../../engine/base/errors.js';
import type { Statement } from '../../../engine/execution/writes/request.js';
import { onCollection } from '../../access/privileges.js';
import { readHint } from '../../requests/reading.js';
import type { WireCommand } from '../../requests/request.js';
import { readStatements, write, writeReply } from '../../requests/writing.js';

export function readDelete(fields: FieldReader): Statement {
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
}

export const deleteCommand: WireCommand = {
  privileges: onCollection('remove'),
  role: 'write',
  async run(request) {
    return writeReply(await write(request, readStatements(request, 'deletes', readDelete)));
  },
};
