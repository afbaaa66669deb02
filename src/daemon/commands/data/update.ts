import type { FieldReader } from '../../../engine/base/bson/fields.js';
import { integer } from '../../../engine/base/bson/value.js';
import { CommandError } from '../../../engine/base/errors.js';
import type { Statement } from '../../../engine/execution/writes/request.js';
import { writeNeeds } from '../../access/privileges.js';
import { readHint, readSort } from '../../requests/reading.js';
import type { WireCommand } from '../../requests/request.js';
import { readStatements, readUpdate, write, writeReply } from '../../requests/writing.js';

/** What an update has besides its filter and its change. Commands differ in their name for its constants. */
export function readUpdateOptions(fields: FieldReader, constantsName: string) {
  const [multi, sort] = [fields.flag('multi') ?? false, readSort(fields)];
  if (multi && sort) throw new CommandError('FailedToParse', 'Cannot specify sort with multi=true');
  return {
    arrayFilters: fields.documents('arrayFilters'),
    upsert: fields.flag('upsert') ?? false,
    multi,
    sort,
    collation: fields.document('collation'),
    hint: readHint(fields),
    constants: fields.document(constantsName),
  };
}

export function readUpdateEntry(fields: FieldReader): Statement {
  const filter = fields.document('q') ?? fields.missing('q');
  const update = readUpdate(fields, 'u') ?? fields.missing('u');
  return Object.assign(readUpdateOptions(fields, 'c'), { kind: 'update' as const, filter, update });
}

export const update: WireCommand = {
  privileges: (request) => {
    const upserts = request.fields.documents('updates')?.some((entry) => entry.get('upsert'));
    return upserts
      ? writeNeeds(request, request.namespace, 'update', 'insert')
      : writeNeeds(request, request.namespace, 'update');
  },
  role: 'write',
  async run(request) {
    const result = await write(request, readStatements(request, 'updates', readUpdateEntry));
    const { modified, upserted } = result;
    const { n, writeErrors } = writeReply(result);
    return { n, writeErrors, upserted: upserted.length > 0 ? upserted : undefined, nModified: integer(modified) };
  },
};
