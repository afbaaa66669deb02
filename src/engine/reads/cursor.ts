import type { Doc } from '../bson/document.js';
import { CommandError } from '../errors.js';
import { DOCUMENT_BYTES_MAX } from '../limits.js';
import type { Operation } from '../operation.js';
import type { Batches } from '../query/pipeline/run.js';
import { BatchBuilder } from './batch.js';

/** Recuts a query's output into the batches that its client asks for. */
export class QueryCursor {
  readonly #source: AsyncIterator<readonly Doc[]> | Iterator<readonly Doc[]>;
  #buffered: readonly Doc[] = [];
  #at = 0;

  /** @param remaining The query's limit, so that the batch that reaches it is known to be the last. */
  constructor(
    batches: Batches | readonly Doc[],
    readonly operation: Operation,
    private remaining = Number.POSITIVE_INFINITY,
  ) {
    this.#source = Symbol.asyncIterator in batches ? batches[Symbol.asyncIterator]() : [batches].values();
  }

  async next(countMax: number): Promise<{ documents: readonly Doc[]; isLast: boolean }> {
    const batch = new BatchBuilder(countMax);
    while (!batch.isFull && this.remaining > 0) {
      const document = this.#buffered[this.#at];
      if (!document) {
        const { done, value } = await this.#source.next();
        if (done) this.remaining = 0;
        else [this.#buffered, this.#at] = [value, 0];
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
    return { documents: batch.documents, isLast: this.remaining === 0 };
  }
}
