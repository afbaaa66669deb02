import type { Doc } from '../../../engine/bson/document.js';
import { FieldReader } from '../../../engine/bson/fields.js';
import { CommandError } from '../../../engine/errors.js';
import { modifyCollection } from '../../../engine/schema/collections.js';
import type { IndexChange } from '../../../engine/schema/index-specs.js';
import { readOptions } from '../../../engine/schema/options.js';
import { onCollection } from '../../access/privileges.js';
import { viewNeeds } from '../../access/view-needs.js';
import type { WireCommand } from '../../requests/request.js';

export const collMod: WireCommand = {
  privileges: (request) => [...onCollection('collMod')(request), ...viewNeeds(request)],
  async run({ fields, namespace, core, operation }) {
    const options = readOptions(fields);
    const index = fields.document('index');
    fields.refuse('cappedSize', 'cappedMax', 'timeseries', 'expireAfterSeconds', 'dryRun');
    fields.finish();
    await operation.wait(modifyCollection(core, namespace, options, index && readIndexChange(index)));
    return {};
  },
};

function readIndexChange(document: Doc): IndexChange {
  const fields = new FieldReader(document, 'collMod.index');
  const [name, keyPattern] = [fields.string('name'), fields.document('keyPattern')];
  const [hidden, expireAfterSeconds] = [fields.flag('hidden'), fields.count('expireAfterSeconds')];
  fields.refuse('unique', 'prepareUnique', 'forceNonUnique');
  fields.finish();
  const index = name ?? keyPattern;
  if (index === undefined || (name !== undefined && keyPattern) || (hidden ?? expireAfterSeconds) === undefined) {
    throw new CommandError('InvalidOptions', 'index needs either name or keyPattern, and hidden or expireAfterSeconds');
  }
  return { index, hidden, expireAfterSeconds };
}
