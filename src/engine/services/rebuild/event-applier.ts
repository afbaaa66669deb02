import assert from 'node:assert';
import { Doc } from '../../base/bson/document.js';
import { EVERYTHING, type Key, type Span } from '../../base/bson/key.js';
import { CHUNK_CHANGES_MAX } from '../../base/limits.js';
import type { NodeId } from '../../base/peers.js';
import { runToEnd } from '../../base/structures/sliced.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import { replayUpdate } from '../../query/update/replay.js';
import { RangeCounts } from '../../storage/apply/range-counts.js';
import { definitionAfter } from '../../storage/history/events/definition.js';
import {
  bodyOf,
  expansionOf,
  namespaceIn,
  OPERATION_BITS,
  type StoredEvent,
} from '../../storage/history/events/event.js';
import { versionAfter } from '../../storage/history/events/image-chains.js';
import type { Definition, Write } from '../../storage/journal/record.js';
import type { Collection, Index } from '../../storage/state/collection.js';
import type { NodeCopy } from './node-copy.js';

const { drop, dropView, dropDatabase, rename } = OPERATION_BITS;

/** Does to a store that holds everything what the commits behind some events did to the cluster. It needs no images. */
export class EventApplier {
  constructor(
    private readonly copy: NodeCopy,
    private readonly node: NodeId,
    private readonly pause: () => Promise<void>,
  ) {}

  /** The building of an index gives no event until it ends, and that event then builds it anew. */
  dropUnfinishedIndexes(): void {
    const { catalog, head } = this.copy.state;
    for (const { namespace, stored, indexes } of catalog.indexed()) {
      const finished = indexes.filter(({ builder }) => !builder);
      if (finished.length < indexes.length) catalog.define(namespace, { ...stored, indexes: finished }, head.time);
    }
  }

  write(event: StoredEvent, key: Key): void {
    const { state, store, documents } = this.copy;
    const { namespace, time } = event;
    const collection = state.catalog.get(namespace) as Collection;
    const body = bodyOf(event);
    const kind = body.get('operationType') as Write['kind'];
    const before = kind === 'insert' ? undefined : Doc.read(store.documents.get(collection.space, key, time) as Buffer);
    const description = body.get('updateDescription') as Doc | undefined;
    const disambiguatedPaths = description && (expansionOf(event).get('disambiguatedPaths') as Doc | undefined);
    const after =
      versionAfter(event, before) ?? (description && replayUpdate(before as Doc, description, disambiguatedPaths));
    assert(after || !description, 'an update in history fits the document that came before it');
    const grownBytes = (after?.byteLength ?? 0) - (before?.byteLength ?? 0);
    const document = (after ?? before) as Doc;
    const write = {
      kind,
      namespace,
      key,
      document,
      grownBytes,
      description,
      disambiguatedPaths,
      before,
      patch: undefined,
    };
    runToEnd(documents.write(collection, write, time, event.index));
    const counts = new RangeCounts(state.ranges);
    counts.add(collection.space, write);
    counts.publish();
    if (after) for (const index of collection.indexes) this.#noteArrays(index, after);
  }

  async changeSchema(event: StoredEvent): Promise<void> {
    const { catalog } = this.copy.state;
    const { namespace, operation, time } = event;
    if (operation === dropDatabase) return;
    if (operation & (drop | dropView)) return this.#drop(catalog.get(namespace), time);
    if (operation !== rename) return this.#define(namespace, definitionAfter(event), time);
    // A rename is filed under both of its names.
    const to = namespaceIn(event, 'to');
    if (to === namespace) return;
    this.#drop(catalog.get(to), time);
    catalog.rename(catalog.get(namespace) as Collection, to, time);
    await this.#define(to, definitionAfter(event), time);
  }

  #drop(collection: Collection | undefined, time: ClusterTime): void {
    if (!collection) return;
    this.copy.state.catalog.drop(collection, time);
    this.copy.state.ranges.drop(collection.space);
  }

  async #define(namespace: string, definition: Definition, time: ClusterTime): Promise<void> {
    const { state, store } = this.copy;
    const previous = state.catalog.get(namespace);
    const collection = state.catalog.define(namespace, definition, time);
    if (!previous && !collection.view) {
      state.ranges.create(collection.space, this.node, [this.node], time);
      store.holdings.add(collection.space, { ...EVERYTHING, since: 0 });
    }
    for (const index of collection.indexes) {
      if (previous && !previous.index(index.definition.name)) await this.#build(collection, index, time);
    }
  }

  async #build(collection: Collection, index: Index, time: ClusterTime): Promise<void> {
    const { store, documents } = this.copy;
    for (let span: Span | undefined = EVERYTHING; span; await this.pause()) {
      const { rows, rest } = store.documents.scan(
        collection.space,
        { span, reverse: false, rowsMax: CHUNK_CHANGES_MAX },
        time,
      );
      for (const { value } of rows) this.#noteArrays(index, Doc.read(value));
      runToEnd(documents.backfill(collection, index, { from: span.from, to: rest?.from ?? span.to }, time));
      span = rest;
    }
  }

  /** A writer tells the planner of arrays in its commit, and no event repeats that. */
  #noteArrays(index: Index, document: Doc): void {
    const arrayFields = index.definition.arrayFieldsOf(document);
    if (arrayFields) this.copy.state.catalog.noteArrays(index, arrayFields);
  }
}
