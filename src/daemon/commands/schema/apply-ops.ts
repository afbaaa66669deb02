import { Doc } from '../../../engine/base/bson/document.js';
import { FieldReader } from '../../../engine/base/bson/fields.js';
import { Binary, isArray, UUID_SUBTYPE } from '../../../engine/base/bson/value.js';
import { CommandError, unsupported } from '../../../engine/base/errors.js';
import { type Namespace, parseNamespace } from '../../../engine/base/namespace.js';
import { createWithUuid } from '../../../engine/execution/schema/collections.js';
import { CLUSTER, needs } from '../../../engine/storage/access/actions.js';
import type { Request, WireCommand } from '../../requests/request.js';
import { readCreation } from './create.js';

const UUID_BYTES = 16;

interface Creation {
  readonly namespace: Namespace;
  readonly options: Doc;
  readonly uuid: Buffer;
}

/**
 * Tesela has no oplog to apply. It takes only the entry with which `mongorestore --preserveUUID` makes a collection,
 * because by then that tool has already dropped the old one.
 */
export const applyOps: WireCommand = {
  // `undo` finds a collection by its UUID, so whoever chooses one can have another collection's documents put there.
  privileges(request) {
    const creating = request.grants.allows('useUUID', CLUSTER)
      ? needs(creationIn(request).namespace, 'createCollection')
      : [];
    return [...needs(CLUSTER, 'useUUID'), ...creating];
  },
  adminOnly: true,
  async run(request) {
    const { fields, core, operation, origin } = request;
    const { namespace, options, uuid } = creationIn(request);
    // No document is written, so there is none to validate.
    fields.flag('bypassDocumentValidation');
    fields.finish();
    await operation.wait(createWithUuid(core, namespace, options, uuid, origin));
    return { applied: 1, results: [true] };
  },
};

function creationIn({ argument }: Pick<Request, 'argument'>): Creation {
  const refusal = () => unsupported('applyOps, except to create one collection with a given UUID');
  const [first, second] = isArray(argument) ? argument : [];
  if (!(first instanceof Doc) || second !== undefined) throw refusal();
  const entry = new FieldReader(first, 'applyOps');
  const [kind, ns, command, ui] = [entry.string('op'), entry.string('ns'), entry.document('o'), entry.value('ui')];
  const fields = new FieldReader(command ?? Doc.EMPTY, 'applyOps.o');
  const collection = kind === 'c' ? fields.string('create') : undefined;
  const database = /^([^.]+)\.\$cmd$/.exec(ns ?? '')?.[1];
  if (collection === undefined || database === undefined || ui === undefined) throw refusal();
  entry.finish();
  if (!(ui instanceof Binary) || ui.subtype !== UUID_SUBTYPE || ui.bytes.length !== UUID_BYTES) {
    throw new CommandError('BadValue', 'applyOps.ui must be a UUID');
  }
  const options = readCreation(fields);
  if (options.get('viewOn') !== undefined) throw new CommandError('InvalidOptions', 'A view has no UUID');
  return { namespace: parseNamespace(`${database}.${collection}`), options, uuid: Buffer.from(ui.bytes) };
}
