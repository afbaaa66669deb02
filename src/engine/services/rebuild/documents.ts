import { Doc } from '../../base/bson/document.js';
import type { Span } from '../../base/bson/key.js';
import { MAX_KEY } from '../../base/bson/value.js';
import { intersect, subtract } from '../../base/keys/spans.js';
import { CHUNK_CHANGES_MAX } from '../../base/limits.js';
import type { Namespace } from '../../base/namespace.js';
import type { NodeId } from '../../base/peers.js';
import { runToEnd } from '../../base/structures/sliced.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import type { CopiedDocument } from '../../storage/apply/documents.js';
import type { Collection } from '../../storage/state/collection.js';
import type { Counts, Range } from '../../storage/state/ranges.js';
import { type IndexChange, IndexMender } from './indexes.js';
import type { NodeCopy } from './node-copy.js';

export interface DamagedRange {
  readonly namespace: Namespace;
  /** The range's lower bound, as `{_id}`. */
  readonly min: Doc;
  readonly max: Doc;
  /** Whether the range, or some part of it, was on none of the nodes. */
  readonly isLost: boolean;
  /** The node that gave it, if that was behind and the range may have been written since. */
  readonly staleFrom: { readonly node: NodeId; readonly time: ClusterTime } | undefined;
  readonly had: Counts;
  /** Whether that count is a guess, as it is for a range that had just been split. */
  readonly hadIsEstimate: boolean;
  readonly has: Counts;
}

export interface DocumentDamage {
  readonly ranges: DamagedRange[];
  readonly indexes: IndexChange[];
}

/** The store is committed after this much, which bounds SQLite's WAL. */
const UNCOMMITTED_BYTES_MAX = 64 * 1024 * 1024;

/** Gives the base every range that it lacks, each from the newest node that has it. Index entries are made anew. */
export class DocumentMerge {
  #uncommittedBytes = 0;

  /** @param others The other nodes' copies, newest first. */
  constructor(
    private readonly base: NodeCopy,
    private readonly others: readonly NodeCopy[],
    private readonly pause: () => Promise<void>,
  ) {}

  async run(): Promise<DocumentDamage> {
    const { documents, state, store } = this.base;
    // Documents that had moved away are out of date, and lie where the others' are to go.
    while (runToEnd(documents.deleteSomeReleased())) await this.pause();
    const damage: DocumentDamage = { ranges: [], indexes: [] };
    for (const collection of state.catalog.list()) {
      const { namespace, space } = collection;
      const mender = new IndexMender(this.base, collection);
      const ranges = state.ranges.of(space);
      const damaged = [];
      for (const [at, range] of ranges.entries()) {
        const fault = await this.#fill(collection, range, mender);
        if (!fault) continue;
        const { bound: min, documents, bytes, guessedAt } = range;
        const max = ranges[at + 1]?.bound ?? Doc.from({ _id: MAX_KEY });
        const facts = { ...fault, namespace, min, max, had: { documents, bytes }, hadIsEstimate: Boolean(guessedAt) };
        damaged.push({ range, facts });
      }
      if (damaged.length === 0) continue;
      state.ranges.countAgain(space, (range) => store.documents.measure(space, range));
      for (const { range, facts } of damaged) {
        damage.ranges.push({ ...facts, has: { documents: range.documents, bytes: range.bytes } });
      }
      damage.indexes.push(...(await mender.mend(this.pause)));
    }
    store.holdings.settle(state.head.time);
    return damage;
  }

  /** Returns what is wrong with the result, if anything is. */
  async #fill(collection: Collection, range: Range, mender: IndexMender) {
    const { base } = this;
    const { space, from, to } = range;
    const missing = () => subtract([{ from, to }], base.store.holdings.of(space));
    const isEmpty = range.documents === 0 && !range.guessedAt;
    let staleFrom: DamagedRange['staleFrom'];
    for (const donor of isEmpty ? [] : this.others) {
      const { elapsedMs, time } = donor.state.head;
      const isStale = donor.position < base.position && range.writtenMs >= elapsedMs;
      for (const span of intersect(missing(), donor.store.holdings.of(space))) {
        await this.#copy(collection, span, donor, isStale ? mender : undefined);
        if (isStale) staleFrom = { node: donor.source.node, time };
      }
    }
    const gaps = missing();
    for (const gap of gaps) this.#install(collection, gap, []);
    const isLost = gaps.length > 0 && !isEmpty;
    return isLost || staleFrom ? { isLost, staleFrom } : undefined;
  }

  async #copy(collection: Collection, whole: Span, donor: NodeCopy, mender: IndexMender | undefined): Promise<void> {
    const { space, cap } = collection;
    const { time } = donor.state.head;
    for (let span: Span | undefined = whole; span; ) {
      await this.pause();
      const scan = { span, reverse: false, rowsMax: CHUNK_CHANGES_MAX };
      const { rows, rest } = donor.store.documents.scan(space, scan, time);
      const copied = rows.map(({ key: id, value }) => ({
        id,
        document: Doc.read(value),
        arrival: cap && donor.documents.arrivals.of(cap.order.space, id, time),
      }));
      for (const { document } of copied) mender?.admit(document);
      this.#install(collection, { from: span.from, to: rest?.from ?? span.to }, copied);
      span = rest;
    }
  }

  #install({ space }: Collection, span: Span, copied: readonly CopiedDocument[]): void {
    const { documents, store, state } = this.base;
    documents.expect(space, span);
    runToEnd(documents.install(copied, span.to, state.head.time));
    store.holdings.settle(state.head.time);
    for (const { document } of copied) this.#uncommittedBytes += document.byteLength;
    if (this.#uncommittedBytes < UNCOMMITTED_BYTES_MAX) return;
    store.commit();
    this.#uncommittedBytes = 0;
  }
}
