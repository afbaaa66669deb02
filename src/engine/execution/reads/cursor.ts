import type { Doc } from '../../base/bson/document.js';
import { CommandError } from '../../base/errors.js';
import { DOCUMENT_BYTES_MAX } from '../../base/limits.js';
import type { Reservation } from '../../base/structures/memory-pool.js';
import { interrupted, type Operation } from '../../base/time/operation.js';
import type { Batches } from '../../query/pipeline/run.js';
import { BatchBuilder } from './batch.js';

/** A source yields this when it has nothing more for now. It ends the batch, and leaves the cursor open. */
export const CAUGHT_UP: readonly Doc[] = [];

/** Recuts a query's output into the batches that its client asks for. */
export class QueryCursor {
  readonly #source: AsyncIterator<readonly Doc[]> | Iterator<readonly Doc[]>;
  #buffered: readonly Doc[] = [];
  #bufferedBytes: number | undefined;
  #at = 0;
  #isDrained = false;
  #leftMs: number | undefined;

  /** @param remaining The query's limit, so that the batch that reaches it is known to be the last. */
  constructor(
    batches: Batches | readonly Doc[],
    readonly operation: Operation,
    private remaining = Number.POSITIVE_INFINITY,
  ) {
    if (!(Symbol.asyncIterator in batches)) this.remaining = batches.length;
    this.#leftMs = operation.remainingMs;
    this.#source = Symbol.asyncIterator in batches ? batches[Symbol.asyncIterator]() : [batches].values();
  }

  /** The bytes of its last read, which stays in memory until the next. */
  get heldBytes(): number {
    this.#bufferedBytes ??= this.#buffered.reduce((bytes, { byteLength }) => bytes + byteLength, 0);
    return this.#bufferedBytes;
  }

  /** Before a `getMore`. As in MongoDB, a query's `maxTimeMS` covers the making of all its batches, and no time between them. */
  resume(timeoutMs: number | undefined): void {
    this.operation.renew(this.#leftMs ?? timeoutMs);
  }

  /** Stops a batch that is being made, and frees what its query holds on disk. */
  abandon(): void {
    if (this.remaining === 0) return;
    this.operation.kill();
    this.operation.scheduler.detach('closing a cursor', this.#source.return?.());
  }

  /** @param _waitMs How long a cursor that tails may wait for a first document. */
  async next(
    countMax: number,
    _waitMs?: number,
    reservation?: Reservation,
  ): Promise<{ documents: readonly Doc[]; isLast: boolean }> {
    const batch = new BatchBuilder(countMax, reservation);
    while (!batch.isFull && this.remaining > 0) {
      const document = this.#buffered[this.#at];
      if (!document) {
        const { done, value } = await this.#source.next();
        if (!done) batch.compact();
        if (this.operation.isKilled) throw interrupted();
        if (value === CAUGHT_UP) break;
        this.#buffer(done ? undefined : value);
      } else if (document.byteLength > DOCUMENT_BYTES_MAX) {
        throw new CommandError(
          'BSONObjectTooLarge',
          `A result of ${document.byteLength} bytes exceeds the limit of ${DOCUMENT_BYTES_MAX}`,
        );
      } else if (batch.add(document)) {
        this.#at++;
        this.remaining--;
      }
    }
    if (this.remaining === 0 && !this.#isDrained && this.#source.return) await this.#source.return();
    this.#leftMs &&= this.operation.remainingMs;
    return { documents: batch.documents, isLast: this.remaining === 0 };
  }

  #buffer(documents: readonly Doc[] | undefined): void {
    if (documents) {
      this.#buffered = documents;
      this.#bufferedBytes = undefined;
      this.#at = 0;
    } else {
      this.remaining = 0;
      this.#isDrained = true;
    }
  }
}
