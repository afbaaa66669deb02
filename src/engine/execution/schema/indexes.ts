import type { Doc } from '../../base/bson/document.js';
import { EVERYTHING, type Span } from '../../base/bson/key.js';
import { CommandError } from '../../base/errors.js';
import { CHUNK_CHANGES_MAX } from '../../base/limits.js';
import type { Namespace } from '../../base/namespace.js';
import type { Origin } from '../../base/origin.js';
import { DONE } from '../../base/structures/deferred.js';
import type { Operation } from '../../base/time/operation.js';
import type { Admission } from '../../cluster/admission.js';
import type { WriteCore } from '../../cluster/core.js';
import type { Effect } from '../../storage/journal/record.js';
import type { Collection, Index } from '../../storage/state/collection.js';
import { keyAfter } from '../../storage/store/tables/versioned-table.js';
import { firstRows } from '../reads/reader.js';
import { Snapshot } from '../reads/snapshot.js';
import { BackfillStep } from './backfill.js';
import { changeSchema, existing, notAView } from './change.js';
import { createCollection } from './collections.js';
import { duplicatesIn } from './duplicates.js';
import { findIndex, type IndexReference, newIndexes, withIndexes } from './index-specs.js';
import { duplicateKey } from './storable.js';

export interface IndexCounts {
  readonly before: number;
  readonly after: number;
}

/**
 * Builds and drops indexes without stopping writes. A new index is maintained, and enforced, from its first
 * record; then the older documents are added a span at a time; then a unique one is checked; then it is ready.
 */
export class Indexes {
  /** Builds of one collection take turns on this node. */
  readonly #builds = new Map<Namespace, Promise<unknown>>();

  constructor(
    private readonly core: WriteCore,
    private readonly admission: Admission,
  ) {}

  create(namespace: Namespace, specs: readonly Doc[], operation: Operation, origin: Origin): Promise<IndexCounts> {
    const start = () => this.#create(namespace, specs, operation, origin);
    const build = (this.#builds.get(namespace) ?? Promise.resolve()).then(start, start).finally(() => {
      if (this.#builds.get(namespace) === build) this.#builds.delete(namespace);
    });
    this.#builds.set(namespace, build);
    return build;
  }

  /** Returns how many indexes the collection had before. */
  async drop(namespace: Namespace, references: readonly IndexReference[] | '*', origin: Origin): Promise<number> {
    let count = 0;
    await changeSchema(this.core, origin, [namespace], () => {
      const collection = notAView(existing(this.core, namespace, 'ns not found'));
      const { indexes, secondaryIndexes } = collection;
      const doomed = new Set(
        references === '*' ? secondaryIndexes : references.map((reference) => findIndex(collection, reference, 'drop')),
      );
      const kept = indexes.filter((index) => !doomed.has(index));
      count = secondaryIndexes.length + 1;
      return [...doomed].map((index) =>
        withIndexes(collection, kept, index.builder ? undefined : 'dropIndexes', [index]),
      );
    });
    return count;
  }

  /** Drops unfinished indexes that nobody is building any more. Their client has had an error. */
  async dropAbandoned(): Promise<void> {
    const { state, nodeId, writer } = this.core;
    const isAbandoned = (namespace: Namespace, { builder }: Index) => {
      if (!builder) return false;
      if (builder.node === nodeId) return builder.incarnation !== writer.incarnation || !this.#builds.has(namespace);
      return !state.members.isLive(state.members.get(builder.node));
    };
    for (const { namespace, indexes } of state.catalog.indexed()) {
      if (indexes.some((index) => isAbandoned(namespace, index))) {
        await this.#discard(namespace, (index) => isAbandoned(namespace, index));
      }
    }
  }

  async #create(
    namespace: Namespace,
    specs: readonly Doc[],
    operation: Operation,
    origin: Origin,
  ): Promise<IndexCounts> {
    const { core } = this;
    if (!core.state.catalog.get(namespace)) {
      newIndexes(undefined, specs);
      await createCollection(core, namespace, undefined, origin);
    }
    const builder = { node: core.nodeId, incarnation: core.writer.incarnation };
    let before = 0;
    await changeSchema(core, origin, [namespace], () => {
      const collection = notAView(existing(core, namespace));
      const added = newIndexes(collection, specs).map(({ spec }) => ({ spec, builder }));
      before = readyCount(collection);
      return added.length > 0 ? [withIndexes(collection, [...collection.indexes, ...added])] : [];
    });

    // This includes indexes that another node has begun to build, since this client too must wait until they are ready.
    const collection = existing(core, namespace);
    const names = new Set(specs.map((spec) => spec.get('name')));
    const unfinished = collection.indexes.filter((index) => index.builder && names.has(index.definition.name));
    try {
      if (unfinished.length > 0)
        await new IndexBuild(core, this.admission, collection, unfinished, operation, origin).run();
    } catch (error) {
      await this.#discard(namespace, ({ space }) => unfinished.some((index) => index.space === space));
      throw error;
    }
    return { before, after: readyCount(existing(core, namespace)) };
  }

  #discard(namespace: Namespace, isDoomed: (index: Index) => boolean): Promise<void> {
    return changeSchema(this.core, this.core.origins.next('cleanup'), [namespace], () => {
      const collection = this.core.state.catalog.get(namespace);
      const kept = collection?.indexes.filter((index) => !index.builder || !isDoomed(index)) ?? [];
      return collection && kept.length < collection.indexes.length ? [withIndexes(collection, kept)] : [];
    });
  }
}

const readyCount = ({ secondaryIndexes }: Collection) => 1 + secondaryIndexes.filter(({ builder }) => !builder).length;

class IndexBuild {
  constructor(
    private readonly core: WriteCore,
    private readonly admission: Admission,
    private readonly collection: Collection,
    private readonly indexes: readonly Index[],
    private readonly operation: Operation,
    private readonly origin: Origin,
  ) {}

  async run(): Promise<void> {
    const wasEmpty = !(await this.#backfill());
    const unique = this.indexes.filter(({ definition }) => definition.unique);
    if (unique.length > 0 && !wasEmpty) {
      // A new version voids the writes that were checked against the index while it still had gaps.
      await this.#commit((present) => [withIndexes(present, present.indexes)]);
      // Later writes trust the indexes, so all are checked as of this moment.
      const snapshot = new Snapshot(this.core);
      for (const index of unique) await this.#checkUnique(snapshot, index);
    }
    await this.#commit((present) => {
      const finished = present.indexes.filter((index) => index.builder && this.#isMine(index));
      const indexes = present.indexes.map((index) => (finished.includes(index) ? { spec: index.spec } : index));
      // As in MongoDB: an event for each index of an empty collection, and otherwise one for the build.
      const groups = wasEmpty ? finished.map((index) => [index]) : [finished];
      return finished.length > 0 ? groups.map((group) => withIndexes(present, indexes, 'createIndexes', group)) : [];
    });
  }

  /** Returns whether there were any documents. Later ones are indexed as they are applied. */
  async #backfill(): Promise<boolean> {
    const { core, collection, indexes } = this;
    const [last] = await firstRows(new Snapshot(core), collection, undefined, {
      span: EVERYTHING,
      reverse: true,
      rowsMax: 1,
    });
    let rowsMax = CHUNK_CHANGES_MAX;
    let committing = DONE;
    for (let span: Span | undefined = last && { from: '', to: keyAfter(last.key) }; span; ) {
      const step: BackfillStep = new BackfillStep(new Snapshot(core), collection, indexes, span);
      // Each step is read while the one before it is in the journal.
      await Promise.all([committing, step.read(rowsMax, this.operation)]);
      this.admission.admit(step.entryBytes, false);
      const withdraw = core.replica.documents.offerEntries(step);
      committing = this.#commit(() => step.effects()).finally(withdraw);
      // Documents with many entries fill a step early, and reading more of them would be wasted.
      rowsMax = Math.min(step.documentCount + 1, CHUNK_CHANGES_MAX);
      span = step.rest;
    }
    await committing;
    return last !== undefined;
  }

  async #checkUnique(snapshot: Snapshot, index: Index): Promise<void> {
    for await (const { keyValue } of duplicatesIn(snapshot, this.collection, index, this.operation)) {
      throw duplicateKey(this.collection, index.definition, keyValue);
    }
  }

  #commit(decide: (present: Collection) => readonly Effect[]): Promise<void> {
    const { namespace } = this.collection;
    return changeSchema(this.core, this.origin, [namespace], () => {
      const present = this.core.state.catalog.get(namespace);
      if (present?.indexes.filter((index) => this.#isMine(index)).length === this.indexes.length) {
        return decide(present);
      }
      throw new CommandError(
        'IndexBuildAborted',
        `The index or its collection, ${namespace}, was dropped or renamed during the build`,
      );
    });
  }

  #isMine({ space }: Index): boolean {
    return this.indexes.some((index) => index.space === space);
  }
}
