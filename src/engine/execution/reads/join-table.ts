import { Doc } from '../../base/bson/document.js';
import type { Key } from '../../base/bson/key.js';
import { CommandError } from '../../base/errors.js';
import { BLOCKING_STAGE_BYTES_MAX } from '../../base/limits.js';
import { isCrowdingQueries, MEMORY } from '../../base/memory.js';
import { Reservation } from '../../base/structures/memory-pool.js';
import type { Operation } from '../../base/time/operation.js';
import type { Environment } from '../../query/environment.js';
import { boundsOf } from '../../query/indexes/bounds.js';
import { IndexDefinition } from '../../query/indexes/definition.js';
import type { Predicate } from '../../query/match/compile.js';
import { conjunctsOf, type Path } from '../../query/match/condition.js';
import { parseFilter } from '../../query/match/parse.js';
import type { Batches } from '../../query/pipeline/batches.js';
import type { Collection } from '../../storage/state/collection.js';
import type { Reader } from './reader.js';
import { Selector } from './select.js';

/** What an entry takes beside its keys. */
const ENTRY_BYTES = 100;
const FETCH_IDS_MAX = 1024;

/** From the index keys of one path to the keys of the documents that have them. */
type Table = ReadonlyMap<Key, readonly Key[]>;

export interface Lookup {
  readonly path: Path;
  readonly keys: readonly Key[];
}

/**
 * Indexes that last for one command. A join on a field that has no index would read the whole collection for each
 * document; with one of these it reads it once.
 */
export class JoinTables {
  /** A table that could not be built is remembered as `undefined`, so that it is not tried again. */
  readonly #tables = new Map<string, Promise<Table | undefined>>();

  readonly #held = new Reservation(MEMORY.queries);

  constructor(
    private readonly reader: Reader,
    private readonly operation: Operation,
  ) {}

  /** The documents that match, in the order of `_id`. `otherwise` gives them if the table cannot be built. */
  async *find(
    collection: Collection,
    lookup: Lookup,
    matches: Predicate,
    env: Environment,
    otherwise: () => Batches,
  ): Batches {
    const table = await this.#tableOf(collection, lookup.path, env);
    if (!table) return yield* otherwise();
    const ids = [...new Set(lookup.keys.flatMap((key) => table.get(key) ?? []))].sort();
    for (let at = 0; at < ids.length; ) {
      await this.operation.pause();
      const fetched = await this.reader.fetch(collection, ids.slice(at, at + FETCH_IDS_MAX));
      at += fetched.length;
      const found: Doc[] = [];
      for (const document of fetched) {
        if (document && matches(document)) found.push(document);
        if (this.operation.mustPause) await this.operation.yield();
      }
      if (found.length > 0) yield found;
    }
  }

  release(): void {
    this.#tables.clear();
    this.#held.release();
  }

  #tableOf(collection: Collection, path: Path, env: Environment): Promise<Table | undefined> {
    const name = `${collection.space}\0${path.join('.')}`;
    const table = this.#tables.get(name) ?? this.#build(collection, path, env);
    this.#tables.set(name, table);
    return table;
  }

  async #build(collection: Collection, path: Path, env: Environment): Promise<Table | undefined> {
    const table = new Map<Key, Key[]>();
    const spec = Doc.from({ key: Doc.of([[path.join('.'), 1]]), collation: env.collation?.spec });
    const index = new IndexDefinition(spec);
    using held = new Reservation(MEMORY.queries);
    for await (const batch of new Selector(this.reader, collection, { filter: Doc.EMPTY }, env).batches(
      this.operation,
    )) {
      for (const { id, document } of batch) {
        const keys = keysOf(index, document);
        if (!keys || held.bytes > BLOCKING_STAGE_BYTES_MAX || isCrowdingQueries(held.bytes)) return undefined;
        for (const key of keys) {
          if (!table.get(key)?.push(id)) table.set(key, [id]);
          held.add(ENTRY_BYTES + key.length + id.length);
        }
      }
    }
    this.#held.add(held.bytes);
    return table;
  }
}

/** `undefined` for a document that no index on the path could hold. */
function keysOf(index: IndexDefinition, document: Doc): readonly Key[] | undefined {
  try {
    return index.keysOf(document).keys;
  } catch (error) {
    if (error instanceof CommandError) return undefined;
    throw error;
  }
}

/** The first path that the filter holds to certain values, and their keys. */
export function lookupIn(filter: Doc, { collation, variables }: Environment): Lookup | undefined {
  for (const clause of conjunctsOf(parseFilter(filter))) {
    if (clause.op !== '$eq' && clause.op !== '$in') continue;
    const { path } = clause;
    if (path.some((part) => part === '' || part.startsWith('$'))) continue;
    const bounds = boundsOf(clause, {
      path,
      descending: false,
      multikey: true,
      collation,
      keyCollation: collation,
      variables,
    });
    if (bounds?.every(({ exact }) => exact)) return { path, keys: bounds.map(({ from }) => from) };
  }
  return undefined;
}
