import { decode } from '../../base/codec.js';
import { Damage } from '../../base/faults.js';
import { BlockIndex } from '../history/archive/block-index.js';
import { BlockWriter } from '../history/archive/block-writer.js';
import { type Copy, copySql } from '../history/archive/files.js';
import { type Database, joinDatabase } from '../store/sqlite/database.js';
import type { Sql } from '../store/sqlite/deferred-sql.js';
import { PageSums } from '../store/sqlite/page-sums.js';
import { StoreWriter } from '../store/store-writer.js';
import type { Failure, Reply, Request, StorageOptions } from './storage-thread.js';

export const failureOf = (error: unknown): Failure => ({
  // SQLite's errors are of a class that cannot be sent.
  error: Object.assign(new Error((error as Error).message), { stack: (error as Error).stack }),
  code: (error as NodeJS.ErrnoException).code,
  isDamage: error instanceof Damage,
});

/** The work of the storage thread: it writes each checkpoint to history's files and, in one transaction, to SQLite. */
export class CheckpointWriter {
  #sums: PageSums | undefined;
  #database: Database | undefined;
  #parts: { store: StoreWriter; blocks: BlockIndex } | undefined;
  /** By the number of each copy that this checkpoint appends to. */
  readonly #blockWriters = new Map<number, BlockWriter>();
  #failure: Failure | undefined;

  constructor(private readonly options: StorageOptions) {}

  /** After a failure nothing more is written, and every request that awaits a reply is told of it. */
  handle(request: Request): Reply | undefined {
    if (request.kind === 'close') return this.#close();
    try {
      if (!this.#failure) return this.#carryOut(request);
    } catch (error) {
      this.#failure = failureOf(error);
    }
    const awaitsReply = request.kind === 'commit' || request.kind === 'fold';
    return awaitsReply ? { kind: 'failed', ...(this.#failure as Failure) } : undefined;
  }

  #carryOut(request: Exclude<Request, { kind: 'close' }>): Reply | undefined {
    const { store, blocks } = this.#open();
    if (request.kind === 'fold') return { kind: 'folded', isWhole: store.fold(request.isFrozen) };
    if (!this.#database?.inTransaction) this.#database?.exec('BEGIN');
    if (request.kind === 'commit') return this.#commit(request);
    if (request.kind === 'block') this.#blockWriterOf(request.copy, blocks).add(request);
    else if (request.kind === 'rows') store.write(request);
    else for (const statement of decode<Sql[]>(request.encoded)) store.run(statement);
    return undefined;
  }

  /** History is synced first, so the store never names an event that a crash could take away. */
  #commit({ garbage, deletedCount }: Extract<Request, { kind: 'commit' }>): Reply {
    const { store, blocks } = this.#open();
    const writers = [...this.#blockWriters.values()];
    this.#blockWriters.clear();
    for (const writer of writers) {
      writer.finish();
      store.run(copySql(writer.copy));
    }
    blocks.forgetSome(garbage.blockFloor);
    const hasMoreGarbage = store.deleteSome(garbage, deletedCount);
    store.commit();
    return { kind: 'committed', copies: writers.map(({ copy }) => copy), hasMoreGarbage };
  }

  #blockWriterOf(copy: Copy, blocks: BlockIndex): BlockWriter {
    const writer = this.#blockWriters.get(copy.number) ?? new BlockWriter(this.options.directory, blocks, copy);
    this.#blockWriters.set(copy.number, writer);
    return writer;
  }

  #open() {
    const { directory, cacheBytes } = this.options;
    this.#sums ??= new PageSums(directory);
    this.#database ??= joinDatabase(directory, cacheBytes);
    this.#parts ??= { store: new StoreWriter(this.#database, this.#sums), blocks: new BlockIndex(this.#database) };
    return this.#parts;
  }

  /** The store's own connection is still open, so SQLite does not fold the WAL here. */
  #close(): Reply {
    this.#database?.close();
    this.#sums?.close();
    return { kind: 'closed' };
  }
}
