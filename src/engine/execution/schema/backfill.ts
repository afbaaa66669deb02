import type { Span } from '../../base/bson/key.js';
import { BACKFILL_BYTES_MAX, BACKFILL_ENTRIES_MAX } from '../../base/limits.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import type { Operation } from '../../base/time/operation.js';
import { EntryBatch } from '../../storage/apply/entry-batch.js';
import type { Effect } from '../../storage/journal/record.js';
import type { Collection, Index } from '../../storage/state/collection.js';
import { coveredBefore, restAfter } from '../../storage/store/tables/scan.js';
import type { Found } from '../reads/reader.js';
import type { Snapshot } from '../reads/snapshot.js';

/** Every replica that has not made the entries reads the documents within one step of apply. */
const DOCUMENT_BYTES_MAX = 4 * BACKFILL_BYTES_MAX;
const DOCUMENTS_PER_CLOCK_READING = 16;

/**
 * One commit of an index build: a span of documents, and their entries in the new indexes. Apply cannot refuse a
 * document, so one that does not fit an index must be found here, by making its keys.
 */
export class BackfillStep {
  readonly indexes: readonly { readonly index: Index; readonly entries: EntryBatch; arrayFields: number }[];
  /** The time of the documents that the entries were made from. */
  readonly readAt: ClusterTime;
  /** What is left for later steps. */
  rest: Span | undefined;
  documentCount = 0;
  entryBytes = 0;
  #entryCount = 0;
  #documentBytes = 0;

  constructor(
    private readonly snapshot: Snapshot,
    private readonly collection: Collection,
    indexes: readonly Index[],
    private readonly whole: Span,
  ) {
    this.indexes = indexes.map((index) => ({ index, entries: new EntryBatch(), arrayFields: 0 }));
    this.readAt = snapshot.time;
    this.rest = whole;
  }

  get span(): Span {
    return coveredBefore(this.rest, { span: this.whole, reverse: false });
  }

  /** @param rowsMax How many documents to read at a time. */
  async read(rowsMax: number, operation: Operation): Promise<void> {
    while (this.rest && !this.#isFull) {
      const roomCount = Math.ceil((BACKFILL_ENTRIES_MAX - this.#entryCount) / this.indexes.length);
      const scan = { span: this.rest, reverse: false, rowsMax: Math.min(rowsMax, roomCount) };
      const { rows, rest } = await this.snapshot.scan(this.collection, undefined, scan);
      this.rest = rest;
      for (const row of rows) {
        for (const { index } of this.indexes) {
          if (index.definition.needsPreparing(row.document))
            await operation.run(index.definition.prepare(row.document));
        }
        this.#add(row);
        if (this.#isFull) {
          this.rest = restAfter(row.key, scan);
          break;
        }
        if (this.documentCount % DOCUMENTS_PER_CLOCK_READING === 0 && operation.mustPause) await operation.yield();
      }
      await operation.pause();
    }
    for (const { entries } of this.indexes) entries.sort();
    await operation.pause();
  }

  effects(): Effect[] {
    const { span } = this;
    const { namespace } = this.collection;
    return this.indexes.flatMap(({ index: { definition }, arrayFields: fields }): Effect[] => [
      ...(fields ? [{ kind: 'holdsArrays', namespace, index: definition.name, fields } as const] : []),
      { kind: 'backfill', namespace, index: definition.name, span },
    ]);
  }

  get #isFull(): boolean {
    return (
      this.#entryCount >= BACKFILL_ENTRIES_MAX ||
      this.entryBytes >= BACKFILL_BYTES_MAX ||
      this.#documentBytes >= DOCUMENT_BYTES_MAX
    );
  }

  #add({ id, document }: Found): void {
    this.documentCount++;
    for (const made of this.indexes) {
      const { keys, arrayFields } = made.index.definition.keysOf(document);
      const bytesBefore = made.entries.bytes;
      made.entries.add(id, keys);
      made.arrayFields |= arrayFields;
      // A document that a sparse index leaves out costs about as much to read as one that it takes.
      this.#entryCount += Math.max(keys.length, 1);
      this.entryBytes += made.entries.bytes - bytesBefore;
      this.#documentBytes += document.byteLength;
    }
  }
}
