import { Doc, type Fields } from '../../base/bson/document.js';
import { integer } from '../../base/bson/value.js';
import { CommandError } from '../../base/errors.js';
import type { Namespace } from '../../base/namespace.js';
import type { Origin } from '../../base/origin.js';
import type { Operation } from '../../base/time/operation.js';
import type { WriteCore } from '../../cluster/core.js';
import { parseIndexSpec } from '../../query/indexes/definition.js';
import { uuidValue } from '../../storage/history/events/encoder.js';
import type { Collection } from '../../storage/state/collection.js';
import { Snapshot } from '../reads/snapshot.js';
import { changeSchema, existing, notAView } from './change.js';
import { duplicatesIn } from './duplicates.js';
import { findIndex, type IndexReference } from './index-specs.js';
import { modifiedOptions } from './options.js';
import { checkViewGraph } from './views.js';

export interface IndexChange {
  readonly index: IndexReference;
  readonly hidden: boolean | undefined;
  readonly expireAfterSeconds: number | undefined;
  readonly prepareUnique: boolean | undefined;
  readonly unique: true | undefined;
  readonly forceNonUnique: boolean | undefined;
}

/** What one `collMod` asks for. */
export interface Modification {
  readonly options: Doc;
  readonly index: IndexChange | undefined;
  /** Checks it all and changes nothing. */
  readonly dryRun: boolean;
  readonly origin: Origin;
}

const VIOLATIONS_BYTES_MAX = 8 * 1024 * 1024;

const invalid = (problem: string) => new CommandError('InvalidOptions', problem);

/** Returns the old and the new value of each index option that changed. */
export async function modifyCollection(
  core: WriteCore,
  namespace: Namespace,
  { options: given, index: change, dryRun, origin }: Modification,
  operation: Operation,
): Promise<Fields> {
  const checked = change?.unique && (await checkConvertible(core, namespace, change, operation));
  let report: Fields = {};
  await changeSchema(core, origin, [namespace], () => {
    const collection = existing(core, namespace);
    if (checked && checked !== collection) {
      throw new CommandError(
        'ConflictingOperationInProgress',
        `${namespace} was changed while its index was being checked`,
      );
    }
    const { uuid, view } = collection;
    const options = modifiedOptions(collection.options, given);
    if (view) checkViewGraph(core, namespace, options);
    const index = change && modifyIndex(notAView(collection), change);
    if (dryRun || (given.isEmpty && change && !index)) return [];
    report = index?.report ?? {};
    const stateBeforeChange = Doc.from({
      collectionOptions: collection.shownOptions.with('uuid', uuidValue(uuid)),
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
  return report;
}

/** A prepared index takes no new duplicates, so one that has none now can be unique. Returns the version checked. */
async function checkConvertible(core: WriteCore, namespace: Namespace, change: IndexChange, operation: Operation) {
  await core.barrier();
  const collection = notAView(existing(core, namespace));
  const index = findIndex(collection, change.index, 'modify');
  if (index.definition.unique) return collection;
  if (!index.definition.refusesDuplicates || index.builder) {
    throw invalid('Only a finished index with prepareUnique can become unique. Set that with collMod first.');
  }
  const violations: Doc[] = [];
  let bytes = 0;
  for await (const { ids } of duplicatesIn(new Snapshot(core), collection, index, operation)) {
    const violation = Doc.from({ ids });
    bytes += violation.byteLength;
    if (bytes > VIOLATIONS_BYTES_MAX) break;
    violations.push(violation);
  }
  if (bytes === 0) return collection;
  const message = 'Cannot convert the index to unique. Resolve the conflicting documents, and run collMod again.';
  throw new CommandError('CannotConvertIndexToUnique', message, { violations });
}

/** What `collMod` makes of an index, and the parts of its event and its reply. Undefined if nothing changes. */
function modifyIndex(collection: Collection, change: IndexChange) {
  const index = findIndex(collection, change.index, 'modify');
  const { definition } = index;
  const seconds = (value: number | undefined) => (value === undefined ? undefined : BigInt(value));
  const isPrepared = definition.refusesDuplicates && !definition.unique;
  const options: [name: string, old: bigint | boolean | undefined, wanted: bigint | boolean | undefined][] = [
    ['expireAfterSeconds', seconds(definition.expireAfterSeconds), seconds(change.expireAfterSeconds)],
    ['hidden', definition.hidden, change.hidden],
    ['unique', undefined, definition.unique ? undefined : change.unique],
    ['prepareUnique', isPrepared, definition.unique ? undefined : change.prepareUnique],
    ['forceNonUnique', undefined, (definition.unique && change.forceNonUnique) || undefined],
  ];
  const changed = options.filter(([, old, wanted]) => wanted !== undefined && wanted !== old);
  if (changed.length === 0) return undefined;
  if (change.expireAfterSeconds !== undefined && definition.fields.length > 1) {
    throw invalid('TTL indexes are single-field indexes, compound indexes do not support TTL');
  }
  let { spec } = index;
  for (const [name, , wanted] of changed) {
    if (name === 'forceNonUnique') spec = spec.with('unique', undefined);
    else spec = spec.with(name, typeof wanted === 'bigint' ? integer(Number(wanted)) : wanted || undefined);
    if (name === 'unique') spec = spec.with('prepareUnique', undefined);
  }
  // The result must be an index that `createIndexes` would have accepted.
  parseIndexSpec(spec, undefined);
  const valuesAt = (place: 1 | 2, suffix = ''): Fields =>
    Object.fromEntries(changed.map((option) => [option[0] + suffix, option[place]]));
  return {
    indexes: collection.indexes.map((other) => ({ spec: other === index ? spec : other.spec, builder: other.builder })),
    description: Doc.from({ name: definition.name, ...valuesAt(2) }),
    before: Doc.from(valuesAt(1)),
    report: { ...valuesAt(1, '_old'), ...valuesAt(2, '_new') },
  };
}
