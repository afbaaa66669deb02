import { randomUUID } from 'node:crypto';
import { compareValues } from '../bson/compare.js';
import { Doc } from '../bson/document.js';
import type { Core } from '../core.js';
import { CommandError } from '../errors.js';
import { uuidValue } from '../history/encoder.js';
import type { Define } from '../journal/record.js';
import { checkCreatable, databaseOf, type Namespace, toNamespace } from '../namespace.js';
import { ID_INDEX } from '../query/indexes/definition.js';
import type { Collection } from '../state/collection.js';
import { changeSchema, existing, notAView } from './change.js';
import { type IndexChange, modifyIndex } from './index-specs.js';
import { modifiedOptions } from './options.js';

/** The effect that creates a collection or a view. */
export function creationOf(core: Core, namespace: Namespace, options = Doc.EMPTY): Define {
  checkNewName(core, namespace);
  const viewOn = options.get('viewOn') as string | undefined;
  if (viewOn !== undefined) toNamespace(databaseOf(namespace), viewOn);
  const uuid = viewOn ? undefined : Buffer.from(randomUUID().replaceAll('-', ''), 'hex');
  const fields = Doc.from({
    operationDescription: viewOn ? options : options.with('idIndex', ID_INDEX.spec),
    nsType: viewOn ? 'view' : 'collection',
  });
  return {
    kind: 'define',
    namespace,
    definition: { uuid, options, indexes: [] },
    event: { operation: 'create', fields },
  };
}

/** Without options, any collection of that name will do. */
export function createCollection(core: Core, namespace: Namespace, options: Doc | undefined): Promise<void> {
  return changeSchema(core, [namespace], () => {
    const present = core.state.catalog.get(namespace);
    if (!present) return [creationOf(core, namespace, options)];
    if (options) checkSameOptions(present, options);
    return [];
  });
}

export function checkSameOptions({ namespace, options }: Collection, wanted: Doc): void {
  const isSame = ([name, value]: Doc['fields'][number]) => compareValues(options.get(name), value) === 0;
  if (options.fields.length === wanted.fields.length && wanted.fields.every(isSame)) return;
  throw new CommandError('NamespaceExists', `namespace ${namespace} already exists, but with different options`);
}

export function dropCollection(core: Core, namespace: Namespace): Promise<void> {
  return changeSchema(core, [namespace], () =>
    core.state.catalog.get(namespace) ? [{ kind: 'drop', namespace }] : [],
  );
}

export async function dropDatabase(core: Core, database: string): Promise<void> {
  await core.barrier();
  // A write may make another collection at any point before the last record.
  for (let left = core.state.catalog.list(database); left.length > 0; ) {
    await Promise.all(left.map(({ namespace }) => dropCollection(core, namespace)));
    await changeSchema(core, [], () => {
      left = core.state.catalog.list(database);
      return left.length > 0 ? [] : [{ kind: 'dropDatabase', namespace: `${database}.` }];
    });
  }
}

/** Documents are stored under a number, not a name, so this moves none, even across databases. */
export function renameCollection(core: Core, namespace: Namespace, to: Namespace, dropTarget: boolean): Promise<void> {
  return changeSchema(core, [namespace, to], () => {
    notAView(existing(core, namespace));
    if (to === namespace) throw new CommandError('IllegalOperation', "Can't rename a collection to itself");
    checkNewName(core, to);
    const target = core.state.catalog.get(to);
    if (target && (target.view || !dropTarget)) {
      throw new CommandError('NamespaceExists', `target namespace ${to} exists`);
    }
    return [{ kind: 'rename', namespace, to }];
  });
}

export function modifyCollection(
  core: Core,
  namespace: Namespace,
  given: Doc,
  change: IndexChange | undefined,
): Promise<void> {
  return changeSchema(core, [namespace], () => {
    const collection = existing(core, namespace);
    const { uuid, view } = collection;
    const options = modifiedOptions(collection.options, given);
    const index = change && modifyIndex(notAView(collection), change);
    if (given.isEmpty && change && !index) return [];
    const stateBeforeChange = Doc.from({
      collectionOptions: collection.options.with('uuid', uuidValue(uuid)),
      indexOptions: index?.before,
    });
    const fields = Doc.from(
      view
        ? { operationDescription: options }
        : { operationDescription: given.with('index', index?.description), stateBeforeChange },
    );
    const definition = { uuid, options, indexes: index?.indexes ?? collection.stored.indexes };
    return [{ kind: 'define', namespace, definition, event: { operation: 'modify', fields } }];
  });
}

function checkNewName({ state }: Core, namespace: Namespace): void {
  checkCreatable(namespace);
  const database = databaseOf(namespace);
  if (state.catalog.hasDatabase(database)) return;
  const twin = state.catalog.databases().find((name) => name.toLowerCase() === database.toLowerCase());
  if (twin) {
    throw new CommandError('DatabaseDifferCase', `db already exists with different case: [${twin}], not [${database}]`);
  }
}
