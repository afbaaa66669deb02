import { Doc } from '../../base/bson/document.js';
import { EVERYTHING } from '../../base/bson/key.js';
import type { NodeId } from '../../base/peers.js';
import { ITEMS_PER_STEP, type Sliced } from '../../base/structures/sliced.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import { EventEncoder, namespaceDocument, uuidValue } from '../history/events/encoder.js';
import type { StoredEvent } from '../history/events/event.js';
import { applyPatch } from '../journal/patch.js';
import type { Backfill, Commit, Define, Effect, Rename, Write } from '../journal/record.js';
import type { ClusterState } from '../state/cluster-state.js';
import type { Collection, Index } from '../state/collection.js';
import { firstReplicas } from '../state/siting.js';
import type { Store } from '../store/store.js';
import type { DocumentApplier } from './documents.js';
import { RangeCounts } from './range-counts.js';

/** Carries out commits that have passed their guards. Nothing here can refuse: the writer validated it all. */
export class CommitApplier {
  constructor(
    private readonly nodeId: NodeId,
    private readonly store: Store,
    private readonly state: ClusterState,
    private readonly documents: DocumentApplier,
    private readonly emit: (event: StoredEvent) => void,
  ) {}

  /**
   * It pauses only after work that snapshots cannot see yet. The caller moves the applied time on in the same step as
   * this ends, which makes all of the commit visible at once.
   */
  *apply({ keys, effects, step, origin }: Commit, writer: NodeId, time: ClusterTime): Sliced {
    const { head, recentWrites, sessions } = this.state;
    const events = new EventEncoder(
      head.clusterId,
      time,
      head.wallMs,
      step?.outcome === 'committed' ? step : undefined,
      origin,
    );
    for (const [at, key] of keys.entries()) {
      recentWrites.record(key, time);
      if ((at + 1) % ITEMS_PER_STEP === 0) yield;
    }
    const counts = new RangeCounts(this.state.ranges);
    for (const [place, effect] of effects.entries()) {
      if ('document' in effect) {
        if (place > 0) yield;
        const collection = this.state.catalog.get(effect.namespace) as Collection;
        const write = withPostImage(effect);
        yield* this.documents.write(collection, write, time, place);
        counts.add(collection.space, write);
        this.emit(events.write(collection, write));
      } else if (effect.kind === 'backfill') {
        const collection = this.state.catalog.get(effect.namespace) as Collection;
        yield* this.documents.backfill(collection, collection.index(effect.index) as Index, effect.span, time);
      } else this.#applyToState(effect, events, writer, time);
    }
    counts.publish();
    if (step) sessions.record(step, time);
  }

  #applyToState(
    effect: Exclude<Effect, Write | Backfill>,
    events: EventEncoder,
    writer: NodeId,
    time: ClusterTime,
  ): void {
    if (effect.kind === 'moveConsumer') {
      this.state.consumers.move(effect, time);
      return;
    }
    const { namespace } = effect;
    const collection = this.state.catalog.get(namespace) as Collection;
    switch (effect.kind) {
      case 'define':
        this.#define(effect, events, writer, time);
        break;
      case 'drop':
        this.#drop(collection, time);
        this.emit(events.schema(collection.view ? 'dropView' : 'drop', namespace, identityOf(collection)));
        break;
      case 'rename':
        this.#rename(collection, effect, events, time);
        break;
      case 'dropDatabase':
        this.emit(events.schema('dropDatabase', namespace, Doc.EMPTY));
        break;
      case 'holdsArrays':
        this.state.catalog.noteArrays(collection.index(effect.index) as Index, effect.fields);
    }
  }

  #define({ namespace, definition, event }: Define, events: EventEncoder, writer: NodeId, time: ClusterTime): void {
    const { catalog } = this.state;
    const isNew = !catalog.get(namespace);
    const collection = catalog.define(namespace, definition, time);
    if (isNew && !collection.view) this.#createRange(collection, writer, time);
    if (!event) return;
    this.emit(
      events.schema(
        event.operation,
        namespace,
        Doc.of([...identityOf(collection).fields, ...event.fields.fields]),
        undefined,
        collection.stored,
      ),
    );
  }

  /** It is led by its creator, where the writes are coming in, unless that node would rather not. */
  #createRange({ space }: Collection, creator: NodeId, time: ClusterTime): void {
    const { ranges, members } = this.state;
    const replicas = firstReplicas(this.state, 'range', creator);
    const leads = replicas.includes(creator) && !members.get(creator)?.avoidsLeading;
    ranges.create(space, leads ? creator : members.leaderAmong(replicas, space), replicas, time);
    if (replicas.includes(this.nodeId)) this.store.holdings.add(space, { ...EVERYTHING, since: 0 });
  }

  #drop(collection: Collection, time: ClusterTime): void {
    this.state.catalog.drop(collection, time);
    this.state.ranges.drop(collection.space);
  }

  #rename(collection: Collection, { namespace, to }: Rename, events: EventEncoder, time: ClusterTime): void {
    const displaced = this.state.catalog.get(to);
    if (displaced) this.#drop(displaced, time);
    this.state.catalog.rename(collection, to, time);
    const description = Doc.from({ to: namespaceDocument(to), dropTarget: uuidValue(displaced?.uuid) });
    const event = events.schema(
      'rename',
      namespace,
      identityOf(collection).with('operationDescription', description),
      to,
      collection.stored,
    );
    this.emit(event);
    this.emit({ ...event, namespace: to });
  }
}

/** A write that brings its pre-image can be finished by a node that does not hold the document. */
const withPostImage = (write: Write): Write =>
  write.patch && write.before && write.imageBase === undefined
    ? { ...write, document: applyPatch(write.before, write.patch), patch: undefined }
    : write;

const identityOf = ({ uuid }: Collection): Doc => Doc.from({ collectionUUID: uuidValue(uuid) });
