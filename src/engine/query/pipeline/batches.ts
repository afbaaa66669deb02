import type { Doc } from '../../base/bson/document.js';
import type { Value } from '../../base/bson/value.js';
import { CommandError } from '../../base/errors.js';
import { BLOCKING_STAGE_BYTES_MAX, CHUNK_BYTES_MAX, CHUNK_CHANGES_MAX } from '../../base/limits.js';
import { checkRoomForQuery, isCrowdingQueries, MEMORY, noRoomForQuery, SMALL_BYTES_MAX } from '../../base/memory.js';
import { Reservation } from '../../base/structures/memory-pool.js';
import type { Operation } from '../../base/time/operation.js';
import type { Environment } from '../environment.js';

export type Batches = AsyncIterable<readonly Doc[]>;

export interface Query {
  filter: Doc;
  sort?: Doc;
  limit?: number;
}

/** What a `$geoNear` adds to its query: the operators of a `$near`, and its field if the stage names one. */
export interface Nearness {
  readonly field: string | undefined;
  readonly operators: Doc;
}

export interface Reading extends Query {
  readonly nearness?: Nearness | undefined;
  /** The stages that follow it, for `explain`. */
  readonly stagesAfter: readonly Doc[];
  /** Whether it is one of many that differ only in their values, as those of a join do. */
  readonly isRepeated: boolean;
}

/** A temporary file of blocks. */
export interface Scratch {
  /** Returns the block's id. */
  write(block: Buffer): number;
  read(id: number): Buffer;
  close(): void;
}

/** Long work pauses whenever it must, which yields the thread, and throws if its operation is out of time or killed. */
export type Pausable = Pick<Operation, 'mustPause' | 'pause'>;

/** What long work has to work with. */
export interface Workspace {
  readonly operation: Pausable;
  /** What a sort or a grouping may hold before it needs the disk. */
  readonly memoryBytesMax: number;
  /** Absent if the client forbids the disk. */
  readonly openScratch?: (() => Scratch) | undefined;
}

export interface PipelineSources extends Workspace {
  read(collection: string, query: Reading, env: Environment): Batches;
  /** Told of each collection that a stage may read, as it is compiled. */
  declare?(collection: string): void;
}

/** A compiled stage. It keeps nothing between runs, so a `$lookup` can run it for every document. */
export type Step = (input: Batches) => Batches;

/** Runs a compiled pipeline. `narrowing` is a filter to apply before its first stage. */
export type Run = (narrowing?: Doc) => Batches;

/** What a stage is compiled with. */
export interface StageContext {
  /** How many pipelines enclose this one. */
  readonly depth: number;
  readonly env: Environment;
  readonly sources: PipelineSources;
  readonly operation: Pausable;
  /** A pipeline within this one, over another collection. */
  compilePipeline(collection: string | undefined, stages: readonly Value[], env: Environment): Run;
  /** A pipeline within this one, over documents that the stage gives it. */
  compileSteps(stages: readonly Value[]): Step;
}

export type StageCompiler = (argument: Value, context: StageContext) => Step;

/** What a document that is held takes beside its bytes. */
export const HELD_DOCUMENT_BYTES = 200;

/** Whether a sort or a grouping that holds this much may take no more. */
export const needsDisk = (heldBytes: number, { memoryBytesMax, openScratch }: Workspace): boolean =>
  heldBytes > memoryBytesMax || (openScratch !== undefined && isCrowdingQueries(heldBytes));

export const outOfMemory = (stage: string, bytesMax: number, advice: string): CommandError =>
  new CommandError(
    'QueryExceededMemoryLimitNoDiskUseAllowed',
    `${stage} exceeded its memory limit of ${bytesMax} bytes; ${advice}`,
  );

/** Counts what a stage holds back and cannot move to disk. */
export class StageReservation extends Reservation {
  constructor(private readonly stage: string) {
    super(MEMORY.queries);
  }

  override add(bytes: number): void {
    super.add(bytes);
    if (this.bytes > BLOCKING_STAGE_BYTES_MAX) {
      throw outOfMemory(this.stage, BLOCKING_STAGE_BYTES_MAX, 'filter or project first');
    }
    checkRoomForQuery(this.bytes);
  }
}

/** Gathers documents into batches that are quick to pass through a stage, and small enough to hold. */
export class Batcher {
  #docs: Doc[] = [];
  #bytes = 0;

  protected get heldBytes(): number {
    return this.#bytes + HELD_DOCUMENT_BYTES * this.#docs.length;
  }

  /** Returns whether the batch is now full. */
  add(doc: Doc): boolean {
    this.#bytes += doc.byteLength;
    return this.#docs.push(doc) >= CHUNK_CHANGES_MAX || this.#bytes >= CHUNK_BYTES_MAX;
  }

  /** The batch so far, unless it is empty. */
  take(): Doc[][] {
    const docs = this.#docs;
    this.#docs = [];
    this.#bytes = 0;
    return docs.length > 0 ? [docs] : [];
  }
}

/**
 * For a stage whose documents are new, and may be far larger than those it was given. It counts its last batch, which
 * stays in memory while later stages work on it, for however long a cursor's client leaves them waiting.
 */
export class CountedBatcher extends Batcher {
  readonly #held = new Reservation(MEMORY.queries);

  override take(): Doc[][] {
    this.#held.set(this.heldBytes);
    if (this.#held.bytes > SMALL_BYTES_MAX && MEMORY.queries.isAtCeiling) throw noRoomForQuery();
    return super.take();
  }

  [Symbol.dispose](): void {
    this.#held.release();
  }
}

export async function* batchesOf(docs: Iterable<Doc>): Batches {
  const batcher = new Batcher();
  for (const doc of docs) if (batcher.add(doc)) yield* batcher.take();
  yield* batcher.take();
}

/** The step of a stage that turns each document into one, or none. */
export const mapping = (map: (doc: Doc) => Doc | undefined, operation: Pausable): Step =>
  async function* (input) {
    using batcher = new CountedBatcher();
    for await (const batch of input) {
      for (const doc of batch) {
        // The pause comes first, or a document that fills a batch would pass through every stage without one.
        if (operation.mustPause) await operation.pause();
        const result = map(doc);
        if (result && batcher.add(result)) yield* batcher.take();
      }
      yield* batcher.take();
    }
  };

/** The step of a stage that turns each document into any number of them. */
export const flatMapping = (expand: (doc: Doc) => Iterable<Doc>, operation: Pausable): Step =>
  async function* (input) {
    using batcher = new CountedBatcher();
    for await (const batch of input) {
      for (const doc of batch) {
        if (operation.mustPause) await operation.pause();
        for (const result of expand(doc)) {
          if (!batcher.add(result)) continue;
          yield* batcher.take();
          if (operation.mustPause) await operation.pause();
        }
      }
      yield* batcher.take();
    }
  };

// Most requests pass through the next two, where a generator would cost several promises for each step.

export class MappedBatches<T> implements Batches {
  readonly #mapped: (step: IteratorResult<readonly T[]>) => IteratorResult<readonly Doc[]>;

  constructor(
    private readonly input: AsyncGenerator<readonly T[]>,
    map: (item: T) => Doc,
  ) {
    this.#mapped = (step) => (step.done ? step : { done: false, value: step.value.map(map) });
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  next(): Promise<IteratorResult<readonly Doc[]>> {
    return this.input.next().then(this.#mapped);
  }

  return(): Promise<IteratorResult<readonly Doc[]>> {
    return this.input.return(undefined).then(this.#mapped);
  }
}

const ENDED = Promise.resolve({ done: true, value: undefined } as const);

/** The result of a single read, which has at most one document and nothing to close. */
export class OneBatch implements Batches {
  constructor(private read: (() => Promise<readonly Doc[]>) | undefined) {}

  [Symbol.asyncIterator](): this {
    return this;
  }

  next(): Promise<IteratorResult<readonly Doc[]>> {
    const { read } = this;
    this.read = undefined;
    return read ? read().then((value) => ({ done: value.length === 0, value })) : ENDED;
  }
}
