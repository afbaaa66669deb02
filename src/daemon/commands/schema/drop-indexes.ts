import { Doc } from '../../../engine/base/bson/document.js';
import { isArray } from '../../../engine/base/bson/value.js';
import { CommandError } from '../../../engine/base/errors.js';
import { onCollection } from '../../access/privileges.js';
import type { WireCommand } from '../../requests/request.js';

export const dropIndexes: WireCommand = {
  privileges: onCollection('dropIndex'),
  async run({ fields, namespace, engine, operation, origin }) {
    const index = fields.value('index') ?? fields.missing('index');
    fields.finish();
    const references = isArray(index) ? index : [index];
    if (!references.every((reference) => typeof reference === 'string' || reference instanceof Doc)) {
      throw new CommandError('TypeMismatch', "BSON field 'dropIndexes.index' must be a name, a key or a list of names");
    }
    return {
      nIndexesWas: await operation.wait(engine.indexes.drop(namespace, index === '*' ? index : references, origin)),
    };
  },
};
