import { Doc } from '../../../engine/base/bson/document.js';
import type { FieldReader } from '../../../engine/base/bson/fields.js';
import { isNumeric, toNumber } from '../../../engine/base/bson/numbers.js';
import { integer } from '../../../engine/base/bson/value.js';
import { CommandError } from '../../../engine/base/errors.js';
import type { FindRequest } from '../../../engine/execution/reads/queries.js';
import { onCollection } from '../../access/privileges.js';
import { openQueries, readHint } from '../../requests/reading.js';
import type { WireCommand } from '../../requests/request.js';

export function readCount(fields: FieldReader): FindRequest {
  // Old drivers send a projection, which cannot change a count.
  fields.accept('fields');
  const limit = fields.value('limit') ?? 0;
  if (!isNumeric(limit)) throw new CommandError('TypeMismatch', "BSON field 'count.limit' must be a number");
  return {
    filter: fields.document('query') ?? Doc.EMPTY,
    skip: fields.count('skip'),
    // A cursor's negative limit, which asks for one batch, reaches here unchanged.
    limit: Math.abs(Math.trunc(toNumber(limit))) || undefined,
    hint: readHint(fields),
    collation: fields.document('collation'),
  };
}

export const count: WireCommand = {
  privileges: onCollection('find'),
  async run(request) {
    const { fields, namespace } = request;
    const query = readCount(fields);
    fields.finish();
    return { n: integer(await (await openQueries(request)).count(namespace, query)) };
  },
};
