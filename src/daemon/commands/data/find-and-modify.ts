import { Doc } from '../../../engine/base/bson/document.js';
import type { FieldReader } from '../../../engine/base/bson/fields.js';
import { CommandError } from '../../../engine/base/errors.js';
import { errorOf, type Statement } from '../../../engine/execution/writes/request.js';
import { needs } from '../../../engine/storage/access/actions.js';
import { writeNeeds } from '../../access/privileges.js';
import { readHint, readSort } from '../../requests/reading.js';
import type { WireCommand } from '../../requests/request.js';
import { readUpdate, write } from '../../requests/writing.js';

export const findAndModify: WireCommand = {
  privileges: (request) => {
    const { fields, namespace } = request;
    if (fields.flag('remove')) return needs(namespace, 'find', 'remove');
    return [
      ...writeNeeds(request, namespace, 'find', 'update'),
      ...(fields.flag('upsert') ? needs(namespace, 'insert') : []),
    ];
  },
  role: 'write',
  async run(request) {
    const statement = readFindAndModify(request.fields);
    const { matched, upserted, errors, value = null } = await write(request, [statement]);
    if (errors[0]) throw errorOf(errors[0]);
    const updatedExisting = statement.kind === 'update' ? matched > upserted.length : undefined;
    return { lastErrorObject: Doc.from({ n: matched, updatedExisting, upserted: upserted[0]?.get('_id') }), value };
  },
};

export function readFindAndModify(fields: FieldReader): Statement {
  const update = readUpdate(fields, 'update');
  const [removes = false, wantsNew, upsert = false] = ['remove', 'new', 'upsert'].map((name) => fields.flag(name));
  const arrayFilters = fields.documents('arrayFilters');
  if (removes === (update !== undefined)) {
    throw new CommandError('FailedToParse', 'Either an update or remove=true must be specified, and not both');
  }
  if (removes && (wantsNew || upsert || arrayFilters)) {
    throw new CommandError('FailedToParse', 'Cannot specify new, upsert or arrayFilters with remove=true');
  }
  const target = {
    filter: fields.document('query') ?? Doc.EMPTY,
    multi: false,
    sort: readSort(fields),
    collation: fields.document('collation'),
    hint: readHint(fields),
    returns: { image: wantsNew ? 'after' : 'before', projection: fields.document('fields') },
  } as const;
  return update ? { kind: 'update', ...target, update, arrayFilters, upsert } : { kind: 'delete', ...target };
}
