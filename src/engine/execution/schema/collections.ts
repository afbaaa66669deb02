import { randomUUID } from 'node:crypto';
import { compareValues } from '../../base/bson/compare.js';
import { Doc } from '../../base/bson/document.js';
import { CommandError } from '../../base/errors.js';
import { checkCreatable, databaseOf, type Namespace } from '../../base/namespace.js';
import type { Origin } from '../../base/origin.js';
import type { WriteCore } from '../../cluster/core.js';
import { ID_INDEX } from '../../query/indexes/definition.js';
import type { Define } from '../../storage/journal/record.js';
import { type Collection, IMAGES_OPTION, withoutImagesOff } from '../../storage/state/collection.js';
import { checkNotConfigView } from '../reads/config-views.js';
import { changeSchema, existing, notAView } from './change.js';
import { checkViewGraph } from './views.js';

/** The effect that creates a collection or a view. */
export function creationOf(core: WriteCore, namespace: Namespace, options = Doc.EMPTY): Define {
  checkNewName(core, namespace);
  const viewOn = options.get('viewOn') as string | undefined;
  if (viewOn !== undefined) checkViewGraph(core, namespace, options);
  const collation = options.get('collation');
  const idIndex = ID_INDEX.spec.with('collation', collation);
  const uuid = viewOn ? undefined : Buffer.from(randomUUID().replaceAll('-', ''), 'hex');
  const shown = withoutImagesOff(options);
  const fields = Doc.from({
    operationDescription: viewOn || options.get('clusteredIndex') ? shown : shown.with('idIndex', idIndex),
    nsType: viewOn ? 'view' : 'collection',
  });
  return {
    kind: 'define',
    namespace,
    // Documents are kept by their exact `_id`s, so under a collation it takes an index to find those that are equal.
    definition: { uuid, options, indexes: collation && !viewOn ? [{ spec: idIndex }] : [] },
    event: { operation: 'create', fields },
  };
}

/** Succeeds if the collection exists already, unless `options` are given and differ from its own. */
export function createCollection(
  core: WriteCore,
  namespace: Namespace,
  options: Doc | undefined,
  origin: Origin,
): Promise<void> {
  return changeSchema(core, origin, [namespace], () => {
    const present = core.state.catalog.get(namespace);
    if (!present) return [creationOf(core, namespace, options)];
    if (options) checkSameOptions(present, options);
    return [];
  });
}

/** Makes a collection with the UUID that it had elsewhere. Succeeds if that has been done already. */
export function createWithUuid(
  core: WriteCore,
  namespace: Namespace,
  options: Doc,
  uuid: Buffer,
  origin: Origin,
): Promise<void> {
  return changeSchema(core, origin, [namespace], () => {
    const present = core.state.catalog.get(namespace);
    if (!present) {
      const creation = creationOf(core, namespace, options);
      return [{ ...creation, definition: { ...creation.definition, uuid } }];
    }
    if (!present.uuid?.equals(uuid)) {
      throw new CommandError('NamespaceExists', `namespace ${namespace} already exists, but with a different UUID`);
    }
    checkSameOptions(present, options);
    return [];
  });
}

export function checkSameOptions(collection: Collection, given: Doc): void {
  const { namespace, collation } = collection;
  // Images that are on by the cluster's default agree with a client that asks for them, and with one that does not say.
  const options = given.get(IMAGES_OPTION) ? collection.shownOptions : withoutImagesOff(collection.options);
  const wanted = withoutImagesOff(given);
  const isSame = ([name, value]: Doc['fields'][number]) =>
    compareValues(name === 'collation' ? collation?.spec : options.get(name), value) === 0;
  if (options.fields.length === wanted.fields.length && wanted.fields.every(isSame)) return;
  throw new CommandError('NamespaceExists', `namespace ${namespace} already exists, but with different options`);
}

export function dropCollection(core: WriteCore, namespace: Namespace, origin: Origin): Promise<void> {
  return changeSchema(core, origin, [namespace], () =>
    core.state.catalog.get(namespace) ? [{ kind: 'drop', namespace }] : [],
  );
}

export async function dropDatabase(core: WriteCore, database: string, origin: Origin): Promise<void> {
  await core.barrier();
  // A write may make another collection at any point before the last record.
  for (let left = core.state.catalog.list(database); left.length > 0; ) {
    await Promise.all(left.map(({ namespace }) => dropCollection(core, namespace, origin)));
    await changeSchema(core, origin, [], () => {
      left = core.state.catalog.list(database);
      return left.length > 0 ? [] : [{ kind: 'dropDatabase', namespace: `${database}.` }];
    });
  }
}

/** Documents are stored under a number, not a name, so this moves none, even across databases. */
export function renameCollection(
  core: WriteCore,
  namespace: Namespace,
  to: Namespace,
  dropTarget: boolean,
  origin: Origin,
): Promise<void> {
  return changeSchema(core, origin, [namespace, to], () => {
    notAView(existing(core, namespace));
    if (to === namespace) throw new CommandError('IllegalOperation', "Can't rename a collection to itself");
    checkNewName(core, to);
    const target = core.state.catalog.get(to);
    if (target && (target.view || !dropTarget)) {
      throw new CommandError('NamespaceExists', `target namespace exists: ${to}`);
    }
    return [{ kind: 'rename', namespace, to }];
  });
}

function checkNewName({ state }: WriteCore, namespace: Namespace): void {
  checkCreatable(namespace);
  checkNotConfigView(namespace);
  const database = databaseOf(namespace);
  if (state.catalog.hasDatabase(database)) return;
  const twin = state.catalog.databaseLike(database);
  if (twin) {
    throw new CommandError('DatabaseDifferCase', `db already exists with different case: [${twin}], not [${database}]`);
  }
}
