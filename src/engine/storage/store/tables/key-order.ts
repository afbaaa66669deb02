import type { Key, Span } from '../../../base/bson/key.js';
import { countWhile } from '../../../base/structures/sorted.js';

/** One read sorts or merges no more keys than this. */
const RUN_KEYS_MAX = 8192;

/**
 * A growing set of keys that can be read in order. Adding a key costs nothing more than keeping it. Reads sort what has
 * been added into runs, a bounded part each, and merge runs of like length so that there are few.
 */
export class KeyOrder {
  readonly #runs: Key[][] = [];
  readonly #unsorted: Key[] = [];

  /** The key must be new. */
  add(key: Key): void {
    this.#unsorted.push(key);
  }

  /** At least the first so many keys of the span, or the last, in no particular order. */
  candidates(span: Span, reverse: boolean, countMax: number): Key[] {
    let keys = this.#unsortedIn(span);
    for (const run of this.#runs) {
      const [first, end] = boundsIn(run, span);
      if (first >= end) continue;
      const count = Math.min(end - first, countMax);
      keys = keys.concat(reverse ? run.slice(end - count, end) : run.slice(first, first + count));
    }
    return keys;
  }

  count(span: Span): number {
    let count = this.#unsortedIn(span).length;
    for (const run of this.#runs) {
      const [first, end] = boundsIn(run, span);
      count += Math.max(0, end - first);
    }
    return count;
  }

  #unsortedIn({ from, to }: Span): Key[] {
    if (this.#unsorted.length > 0) this.#sortSome();
    return this.#unsorted.filter((key) => key >= from && key < to);
  }

  #sortSome(): void {
    const runs = this.#runs;
    let run = this.#unsorted.splice(-RUN_KEYS_MAX);
    for (let last = runs.at(-1); last && last.length <= Math.min(2 * run.length, RUN_KEYS_MAX - run.length); ) {
      run = (runs.pop() as Key[]).concat(run);
      last = runs.at(-1);
    }
    // The built-in sort notices the parts that are in order, and only merges them.
    runs.push(run.sort());
  }
}

const boundsIn = (run: readonly Key[], { from, to }: Span): [first: number, end: number] => [
  countWhile(run, (key) => key < from),
  countWhile(run, (key) => key < to),
];
