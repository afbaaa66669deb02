import type { Doc } from '../../../engine/base/bson/document.js';
import { FieldReader } from '../../../engine/base/bson/fields.js';
import { CommandError } from '../../../engine/base/errors.js';
import { type IndexChange, modifyCollection } from '../../../engine/execution/schema/modify.js';
import { readModifications } from '../../../engine/execution/schema/options.js';
import { onCollection } from '../../access/privileges.js';
import { viewNeeds } from '../../access/view-needs.js';
import type { WireCommand } from '../../requests/request.js';

export const collMod: WireCommand = {
  privileges: (request) => [...onCollection('collMod')(request), ...viewNeeds(request)],
  async run({ fields, namespace, core, operation, origin }) {
    const options = readModifications(fields);
    const change = fields.document('index');
    const index = change && readIndexChange(change);
    const dryRun = fields.flag('dryRun') ?? false;
    fields.refuse('timeseries', 'expireAfterSeconds');
    fields.finish();
    if (dryRun && !index?.unique) throw new CommandError('InvalidOptions', 'dryRun is for making an index unique');
    return operation.wait(modifyCollection(core, namespace, { options, index, dryRun, origin }, operation));
  },
};

function readIndexChange(document: Doc): IndexChange {
  const fields = new FieldReader(document, 'collMod.index');
  const [name, keyPattern] = [fields.string('name'), fields.document('keyPattern')];
  const [hidden, unique, prepareUnique, forceNonUnique] = ['hidden', 'unique', 'prepareUnique', 'forceNonUnique'].map(
    (flag) => fields.flag(flag),
  );
  if (unique === false) throw new CommandError('BadValue', 'Cannot make an index non-unique; use forceNonUnique');
  const change = {
    hidden,
    expireAfterSeconds: fields.count('expireAfterSeconds'),
    unique,
    prepareUnique,
    forceNonUnique,
  };
  fields.finish();
  const index = name ?? keyPattern;
  if (
    index === undefined ||
    (name !== undefined && keyPattern) ||
    Object.values(change).every((value) => value === undefined)
  ) {
    throw new CommandError('InvalidOptions', 'index needs either name or keyPattern, and an option to change');
  }
  return { index, ...change };
}
