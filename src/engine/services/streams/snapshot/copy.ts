import { Doc } from '../../../base/bson/document.js';
import type { Binary } from '../../../base/bson/value.js';
import { CommandError } from '../../../base/errors.js';
import { databaseOf, isInternalDatabase, type Namespace } from '../../../base/namespace.js';
import type { ClusterTime } from '../../../base/time/cluster-time.js';
import { Operation } from '../../../base/time/operation.js';
import type { ReadCore } from '../../../cluster/core.js';
import { isTooOld } from '../../../cluster/replica-read.js';
import type { BatchBuilder } from '../../../execution/reads/batch.js';
import type { Found } from '../../../execution/reads/reader.js';
import { Snapshot } from '../../../execution/reads/snapshot.js';
import {
  DOCUMENT_OPERATIONS,
  expansionOf,
  keyOf,
  namespaceIn,
  OPERATION_BITS,
  type StoredEvent,
} from '../../../storage/history/events/event.js';
import { endOf, isEndOfCommit, type Position } from '../../../storage/history/token.js';
import type { Collection } from '../../../storage/state/collection.js';
import {
  AFTER_ALL,
  type CollectionId,
  type CopyProgress,
  collectionIdOf,
  digestOf,
  formatProgress,
  isCopied,
  isFinished,
  NO_KEY,
  pastDocument,
} from '../copy-progress.js';
import { type EventBatcher, noLongerSplit } from '../events/event-batcher.js';
import { idOfCopy, idOfEvent, withEventId } from '../events/event-ids.js';
import { EVENT_BYTES_MAX } from '../events/fragments.js';
import type { StreamPlan } from '../plan.js';
import { Chunk, timesOf } from './chunk.js';
import { DocumentSource } from './source.js';

/** Documents are read at a position for about this long. Then the stream catches up, so that it never lags far. */
const POSITION_AGE_MS_MAX = 500;
/** Each is named in every token until it has been copied. */
const PENDING_COLLECTIONS_MAX = 32;

/** What can be copied at one time. */
interface Moment {
  readonly snapshot: Snapshot;
  /** In the order of their ids. */
  readonly collections: ReadonlyMap<CollectionId, Collection>;
}

/**
 * The existing documents of a `snapshot` stream. At every token, the client has exactly the documents that the
 * token's progress calls copied, as they were at its position. Two rules keep that true: documents are read at the
 * stream's own position, and a change is passed on only if its key has been copied.
 */
export class Copy {
  #progress: CopyProgress;
  #moment: Moment | undefined;
  /** What is left of a chunk, for as long as memory is not needed. */
  #chunk: WeakRef<Chunk> | undefined;
  #source: DocumentSource | undefined;
  /** The client has had something of this time, or must have before the copy goes on. */
  #notBefore: ClusterTime;

  constructor(
    private readonly core: ReadCore,
    private readonly plan: StreamPlan,
    private readonly batcher: EventBatcher,
    progress: CopyProgress,
    startTime: ClusterTime,
  ) {
    this.#progress = progress;
    this.#moveTo(progress);
    // A key that was not recovered is of a collection that has left. The stream must first get to where it did.
    const { key, long } = progress.last;
    this.#notBefore = long && digestOf(key) !== long.digest ? core.replica.time : startTime;
  }

  get isUnderWay(): boolean {
    return !isFinished(this.#progress);
  }

  /** Whether a stream at this position should copy next, and not read changes. */
  isDueAt(position: Position): boolean {
    const { replica, state } = this.core;
    if (!this.isUnderWay || !isEndOfCommit(position) || position.time > replica.time) return false;
    if (this.#progress.fragments > 0) return true;
    return (
      position.time >= Math.max(this.#notBefore, replica.snapshotFloor, state.timeline.timeAgo(POSITION_AGE_MS_MAX))
    );
  }

  /** Is shown the stream's events in order, some twice, and says which of them its client needs. */
  admits(event: StoredEvent): boolean {
    if (event.operation === OPERATION_BITS.rename) this.#noteRename(event);
    if (!(event.operation & DOCUMENT_OPERATIONS) || !this.isUnderWay) return true;
    return isCopied(this.#progress, collectionOfEvent(event), () => keyOf(event));
  }

  /** Adds up to one chunk of documents to the batch, as they were at the time of the stream's position. */
  async send(time: ClusterTime, batch: BatchBuilder): Promise<void> {
    const { snapshot, collections } = this.#momentAt(time);
    try {
      const collection = this.#nextCollection(collections);
      if (collection) await this.#sendChunk(snapshot, collection, batch);
      if (!this.#nextCollection(collections)) this.#finish(time, batch);
    } catch (error) {
      if (!isTooOld(error) || this.#progress.fragments > 0) throw error;
      // The documents have just moved, or their holder restarted. The stream first catches up with it.
      this.#notBefore = this.core.replica.time;
    } finally {
      this.#moveTo(this.#progress);
    }
  }

  async #sendChunk(snapshot: Snapshot, collection: Collection, batch: BatchBuilder): Promise<void> {
    const chunk = this.#chunk?.deref() ?? (await this.#readChunk(snapshot, collection));
    this.#chunk = undefined;
    for (let row = chunk.rows[chunk.passedCount]; row; row = chunk.rows[++chunk.passedCount]) {
      if (this.#offer(chunk, row, snapshot.time, batch)) continue;
      this.#chunk = new WeakRef(chunk);
      return;
    }
    if (chunk.isLast) this.#endCollection();
  }

  async #readChunk(snapshot: Snapshot, collection: Collection): Promise<Chunk> {
    const { core, plan } = this;
    if (this.#source?.snapshot !== snapshot || this.#source.collection !== collection) {
      this.#source = new DocumentSource(
        snapshot,
        collection,
        core.state.ranges.totals(collection.space).documents,
        plan,
      );
    }
    return new Chunk(
      this.#source,
      await this.#source.read(this.#progress.last.key, new Operation(core.scheduler)),
      plan,
    );
  }

  #moveTo(progress: CopyProgress): void {
    this.#progress = progress;
    this.batcher.markCopy(isFinished(progress) ? undefined : formatProgress(progress));
  }

  #wants(namespace: Namespace): boolean {
    const isSelected = (this.plan.selection.operationsOf(namespace) & OPERATION_BITS.insert) !== 0;
    return isSelected && !isInternalDatabase(databaseOf(namespace));
  }

  #momentAt(time: ClusterTime): Moment {
    if (this.#moment?.snapshot.time === time) return this.#moment;
    const snapshot = new Snapshot(this.core, time);
    const { namespace } = this.plan.scope;
    const entries = (namespace ? [snapshot.collection(namespace)] : snapshot.collections()).flatMap((collection) =>
      collection?.uuid && this.#wants(collection.namespace)
        ? [[collectionIdOf(collection.uuid), collection] as const]
        : [],
    );
    this.#chunk = undefined;
    this.#moment = { snapshot, collections: new Map(entries.sort(([a], [b]) => (a < b ? -1 : 1))) };
    return this.#moment;
  }

  /** Steps over the pending collections that have gone, and begins another when none is left. */
  #nextCollection(collections: Moment['collections']): Collection | undefined {
    for (let [id] = this.#progress.pending; id; [id] = this.#progress.pending) {
      if (collections.has(id)) return collections.get(id);
      this.#endCollection();
    }
    for (const [id, collection] of collections) {
      if (id <= this.#progress.through) continue;
      this.#progress = { ...this.#progress, through: id, pending: [id] };
      return collection;
    }
    return undefined;
  }

  #endCollection(): void {
    this.#progress = { ...this.#progress, pending: this.#progress.pending.slice(1), last: NO_KEY };
  }

  /** Returns false if the document, or some of it, must wait for the next batch. */
  #offer(chunk: Chunk, { key, document }: Found, time: ClusterTime, batch: BatchBuilder): boolean {
    const before = this.#progress;
    const after = pastDocument(before, key, time);
    let event =
      chunk.matches?.(document) === false
        ? undefined
        : this.plan.pipeline.run(chunk.eventOf(document, this.#tokenOf(after, time)), true);
    if (event && this.plan.features.addsEventIds) {
      event = withEventId(event, idOfCopy(before.pending[0] as CollectionId, document));
    }
    if (event && event.byteLength > EVENT_BYTES_MAX) {
      if (!this.#offerFragments(event, after, time, batch)) return false;
    } else if (before.fragments > 0) throw noLongerSplit();
    else if (event && !batch.add(event)) return false;
    this.#progress = after;
    return true;
  }

  /** Until its last fragment, a document counts as not copied. */
  #offerFragments(event: Doc, after: CopyProgress, time: ClusterTime, batch: BatchBuilder): boolean {
    const before = this.#progress;
    const tokenOf = (fragments: number, of: number) =>
      this.#tokenOf(fragments === of ? after : { ...before, fragments }, time);
    for (const fragment of this.batcher.split(event, before.fragments, tokenOf)) {
      if (!batch.add(fragment)) return false;
      this.#progress = { ...before, fragments: this.#progress.fragments + 1 };
    }
    return true;
  }

  #finish(time: ClusterTime, batch: BatchBuilder): void {
    const _id = this.batcher.tokenAt(endOf(time), undefined);
    let end = Doc.from({ _id, operationType: 'endOfSnapshot', ...timesOf(time) });
    // The end of a transaction may have the same token.
    if (this.plan.features.addsEventIds) end = withEventId(end, `${idOfEvent(end)}-END`);
    const isDelivered = !this.plan.features.marksCopyEnd || batch.add(end);
    // Until its end is delivered the copy stays under way, by waiting for a collection that does not exist.
    this.#progress = { ...this.#progress, through: AFTER_ALL, pending: isDelivered ? [] : [AFTER_ALL] };
    this.#moment = undefined;
    this.#source = undefined;
  }

  #tokenOf(progress: CopyProgress, time: ClusterTime): Doc {
    return this.batcher.tokenAt(endOf(time), formatProgress(progress));
  }

  /** A collection that is renamed into the stream brings documents that gave no event, so it is copied too. */
  #noteRename(event: StoredEvent): void {
    const [from, to] = [namespaceIn(event, 'ns'), namespaceIn(event, 'to')];
    const id = collectionOfEvent(event);
    const { through, pending, last } = this.#progress;
    if (this.plan.scope.namespace || this.#wants(from) || !this.#wants(to) || id > through) return;
    const others = pending.filter((other) => other !== id);
    if (others.length >= PENDING_COLLECTIONS_MAX) {
      throw new CommandError(
        'ChangeStreamFatalError',
        `More than ${PENDING_COLLECTIONS_MAX} collections that were renamed into the stream wait to be copied. ` +
          'Begin a new snapshot.',
      );
    }
    this.#notBefore = Math.max(this.#notBefore, event.time);
    this.#moveTo({ ...this.#progress, pending: [...others, id], last: pending[0] === id ? NO_KEY : last });
  }
}

const collectionOfEvent = (event: StoredEvent): CollectionId =>
  collectionIdOf((expansionOf(event).get('collectionUUID') as Binary).bytes);
