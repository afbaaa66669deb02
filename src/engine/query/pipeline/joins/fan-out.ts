import type { Doc } from '../../../base/bson/document.js';
import type { Batches } from '../batches.js';

type Next = IteratorResult<readonly Doc[]>;

/** Feeds one input to several readers in step, so that only one batch is held however long the input is. */
export class FanOut {
  readonly #source: AsyncIterator<readonly Doc[]>;
  #readers: number;
  readonly #waiting: ((next: Promise<Next>) => void)[] = [];

  constructor(input: Batches, readers: number) {
    this.#source = input[Symbol.asyncIterator]();
    this.#readers = readers;
  }

  /** One for each reader. The input moves on once every reader has asked for more, or stopped. */
  async *branch(): Batches {
    try {
      for (let next = await this.#next(); !next.done; next = await this.#next()) yield next.value;
    } finally {
      this.#readers--;
      this.#advance();
    }
  }

  /** Any reader that is left finds the input at its end. */
  async close(): Promise<void> {
    await this.#source.return?.();
  }

  #next(): Promise<Next> {
    return new Promise((resolve) => {
      this.#waiting.push(resolve);
      this.#advance();
    });
  }

  #advance(): void {
    if (this.#waiting.length === 0 || this.#waiting.length < this.#readers) return;
    const next = this.#source.next();
    for (const resolve of this.#waiting.splice(0)) resolve(next);
  }
}
