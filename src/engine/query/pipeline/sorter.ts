import { Doc } from '../../base/bson/document.js';
import { checkRoomForQuery, MEMORY } from '../../base/memory.js';
import { Reservation } from '../../base/structures/memory-pool.js';
import { countWhile } from '../../base/structures/sorted.js';
import { compacted } from '../expression/bounds.js';
import { HELD_DOCUMENT_BYTES, needsDisk, outOfMemory, type Scratch, type Workspace } from './batches.js';

/** Sorting this many takes a few milliseconds, for which nothing else runs. */
const RUN_ENTRIES_MAX = 4096;
/** The merge holds one block of every run on disk. */
const BLOCK_BYTES = 256 * 1024;
const BLOCK_ENTRIES_MAX = 1024;

export interface Entry<Key> {
  readonly key: Key;
  readonly doc: Doc;
}

export interface Order<Key> {
  keyOf(doc: Doc): Key;
  compare(left: Key, right: Key): number;
}

/** A stable merge sort in bounded memory and short steps. What does not fit goes to disk, a sorted run at a time. */
export class Sorter<Key> {
  count = 0;
  #unsorted: Entry<Key>[] = [];
  #runs: Entry<Key>[][] = [];
  readonly #held = new Reservation(MEMORY.queries);
  /** Each is the ids of its blocks. */
  readonly #spilledRuns: number[][] = [];
  #scratch: Scratch | undefined;
  /** The last of those that are wanted so far. Nothing that sorts with or after it can be. */
  #cutoff: Entry<Key> | undefined;

  /** @param limit How many of the first are wanted. It may give more. */
  constructor(
    private readonly stage: string,
    private readonly order: Order<Key>,
    private readonly workspace: Workspace,
    private readonly limit = Number.POSITIVE_INFINITY,
  ) {}

  async add(docs: readonly Doc[]): Promise<void> {
    const { keyOf, compare } = this.order;
    const { operation } = this.workspace;
    for (const given of docs) {
      if (operation.mustPause) await operation.pause();
      if (this.#cutoff && compare(keyOf(given), this.#cutoff.key) >= 0) continue;
      const doc = compacted(given);
      const key = keyOf(doc);
      this.count++;
      this.#held.add(doc.byteLength + HELD_DOCUMENT_BYTES);
      if (this.#unsorted.push({ key, doc }) > 2 * this.limit) this.#trim();
      else if (this.#unsorted.length >= RUN_ENTRIES_MAX) this.#endRun();
      if (needsDisk(this.#held.bytes, this.workspace)) await this.#spill();
    }
    checkRoomForQuery(this.#held.bytes);
  }

  /** Everything that was added, in order. */
  sorted(): AsyncGenerator<readonly Entry<Key>[]> {
    this.#endRun();
    this.#held.add(BLOCK_BYTES * this.#spilledRuns.length);
    return this.#merge([
      ...this.#spilledRuns.map((ids) => this.#readRun(ids)),
      ...this.#runs.map((run) => run.values()),
    ]);
  }

  close(): void {
    this.#held.release();
    this.#scratch?.close();
  }

  #sortRun(): Entry<Key>[] {
    const { compare } = this.order;
    return this.#unsorted.sort((left, right) => compare(left.key, right.key));
  }

  #trim(): void {
    for (const { doc } of this.#sortRun().splice(this.limit)) this.#held.add(-doc.byteLength - HELD_DOCUMENT_BYTES);
    this.#cutoff = this.#unsorted.at(-1);
  }

  #endRun(): void {
    this.#runs.push(this.#sortRun());
    this.#unsorted = [];
  }

  async #spill(): Promise<void> {
    this.#scratch ??= this.workspace.openScratch?.();
    if (!this.#scratch) throw outOfMemory(this.stage, this.workspace.memoryBytesMax, 'allow it to use the disk');
    this.#endRun();
    const ids: number[] = [];
    for await (const block of this.#merge(this.#runs.map((run) => run.values()))) {
      ids.push(this.#scratch.write(Buffer.concat(block.map(({ doc }) => doc.toBytes()))));
    }
    this.#spilledRuns.push(ids);
    this.#runs = [];
    this.#held.release();
  }

  *#readRun(ids: readonly number[]): Generator<Entry<Key>> {
    for (const id of ids) {
      const block = (this.#scratch as Scratch).read(id);
      for (let at = 0; at < block.length; ) {
        const doc = Doc.read(block, at);
        at += doc.byteLength;
        yield { key: this.order.keyOf(doc), doc };
      }
    }
  }

  /** Of equal entries, those of earlier runs come first. */
  async *#merge(runs: readonly Iterator<Entry<Key>>[]): AsyncGenerator<readonly Entry<Key>[]> {
    const { compare } = this.order;
    /** The next entry of each run, the least last. */
    const heads: { entry: Entry<Key>; run: number }[] = [];
    const advance = (run: number) => {
      const entry: Entry<Key> | undefined = runs[run]?.next().value;
      if (!entry) return;
      const place = countWhile(heads, (head) => (compare(head.entry.key, entry.key) || head.run - run) > 0);
      heads.splice(place, 0, { entry, run });
    };
    for (const run of runs.keys()) advance(run);
    while (heads.length > 0) {
      const block: Entry<Key>[] = [];
      for (let bytes = 0; bytes < BLOCK_BYTES && block.length < BLOCK_ENTRIES_MAX; ) {
        const head = heads.pop();
        if (!head) break;
        block.push(head.entry);
        bytes += head.entry.doc.byteLength;
        advance(head.run);
        // A key is worked out again when its document comes from disk, and may be an expression.
        if (this.#scratch && this.workspace.operation.mustPause) break;
      }
      yield block;
      await this.workspace.operation.pause();
    }
  }
}
