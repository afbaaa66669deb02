import type { Namespace } from '../../../base/namespace.js';
import type { ClusterTime } from '../../../base/time/cluster-time.js';
import { crossChecked } from '../../store/sqlite/cross-check.js';
import { type Database, statementCache } from '../../store/sqlite/database.js';
import { DOCUMENT_OPERATIONS, type Operations } from '../events/event.js';
import type { Position } from '../token.js';
import type { Copy, SegmentPart } from './files.js';
import { mayHoldSql, probesOf } from './key-filter.js';

/** One namespace's events from one slice of a checkpoint, lying together in a segment. */
export interface Block {
  readonly namespace: Namespace;
  /** The position at which its slice ends. */
  readonly through: ClusterTime;
  readonly throughIndex: number;
  readonly operations: Operations;
  readonly segment: number;
  /** Of its events, and of its images, before compression. */
  readonly bytes: number;
  readonly imageBytes: number;
  /** Where each lies in its file, and the CRC-32 of what lies there. */
  readonly start: number;
  readonly length: number;
  readonly sum: number;
  readonly imageStart: number;
  readonly imageLength: number;
  readonly imageSum: number;
}

export interface FilteredBlock extends Block {
  /** See `key-filter.ts`. Blocks of format 1 have none. */
  readonly keyFilter: Buffer | null;
}

/** Blocks in order, and the time through which they are all there are. */
export interface FoundBlocks {
  readonly blocks: Iterable<Block>;
  readonly through: ClusterTime;
}

/** About how many blocks one search gives, and how many key filters it tests. */
export const FOUND_BLOCKS_MAX = 256;
const FILTER_TESTS_MAX = 2048;
/** Up to here each watched namespace is looked up by itself; beyond, one pass in time order is cheaper. */
const NAMESPACE_LOOKUPS_MAX = 128;
const FORGET_BLOCKS_MAX = 20_000;

const COLUMNS = [
  ...['namespace', 'through', 'throughIndex', 'operations', 'segment', 'bytes', 'imageBytes'],
  ...['start', 'length', 'sum', 'imageStart', 'imageLength', 'imageSum'],
];
const IN_BOUNDS = '(through, throughIndex) > (@time, @index) AND through <= @through';
const BY_NAMESPACE = blocksBy('blocks_by_namespace', ['namespace', 'through', 'throughIndex']);
const BY_TIME = blocksBy('blocks_by_time', ['through', 'throughIndex', 'operations']);
const SOURCES = {
  one: `${BY_NAMESPACE} WHERE namespace = @namespace AND ${IN_BOUNDS}`,
  several: `${BY_NAMESPACE} WHERE namespace IN (SELECT value FROM json_each(@namespaces)) AND ${IN_BOUNDS}`,
  all: `${BY_TIME} WHERE ${IN_BOUNDS}`,
};

function blocksBy(index: string, indexed: readonly string[]): string {
  const guarded = 'start';
  const others = [...COLUMNS, 'keyFilter'].filter((column) => column !== guarded && !indexed.includes(column));
  return crossChecked({ table: 'blocks', index, indexed, guarded, others });
}

/** The table that says where each block of this node's segments lies, and what it holds. */
export class BlockIndex {
  readonly #sql;

  constructor(database: Database) {
    this.#sql = statementCache(database);
  }

  add(block: FilteredBlock): void {
    this.#sql(`INSERT INTO blocks VALUES (${COLUMNS.map((name) => `@${name}`).join()}, @keyFilter)`).run(block);
  }

  of({ segment, through }: Copy): FilteredBlock[] {
    return this.#sql<FilteredBlock>('SELECT * FROM blocks WHERE through BETWEEN ? AND ?').all(segment, through);
  }

  /** Those whose events, or images, begin in a piece of their file. */
  beginningIn({ segment, through }: Copy, part: SegmentPart, from: number, to: number): Block[] {
    const start = part === 'events' ? 'start' : 'imageStart';
    return this.#sql<Block>(
      `SELECT ${COLUMNS.join()} FROM blocks WHERE through BETWEEN ? AND ? AND ${start} >= ? AND ${start} < ?`,
    ).all(segment, through, from, to);
  }

  remove({ segment, through }: Copy): void {
    this.#sql('DELETE FROM blocks WHERE through BETWEEN ? AND ?').run(segment, through);
  }

  /** Deletes some of the blocks that end at or before the floor. */
  forgetSome(floor: ClusterTime): void {
    this.#sql(`DELETE FROM blocks WHERE through <= ? LIMIT ${FORGET_BLOCKS_MAX}`).run(floor);
  }

  hasAnyThrough(time: ClusterTime): boolean {
    return this.#sql('SELECT 1 FROM blocks WHERE through <= ?').get(time) !== undefined;
  }

  /** What lies above the floors and at or below `through`. */
  measure(bounds: { historyFloor: ClusterTime; imageFloor: ClusterTime; through: ClusterTime }) {
    return this.#sql(
      `SELECT total(iif(through > @historyFloor, bytes, 0)) AS bytes,
              total(iif(through > @imageFloor, imageBytes, 0)) AS imageBytes
       FROM blocks WHERE through <= @through`,
    ).get(bounds) as { bytes: number; imageBytes: number };
  }

  /**
   * The next blocks after a position. It may give some of other namespaces too.
   *
   * @param keyHashes If given, blocks that change only other documents are left out.
   */
  find(
    namespaces: readonly Namespace[],
    { time, index }: Position,
    limit: ClusterTime,
    keyHashes: readonly number[] | undefined,
  ): FoundBlocks {
    const isOne = namespaces.length === 1;
    const source = SOURCES[isOne ? 'one' : keyHashes || namespaces.length > NAMESPACE_LOOKUPS_MAX ? 'all' : 'several'];
    const bounds = { time, index, through: limit, namespace: namespaces[0], namespaces: JSON.stringify(namespaces) };
    // One namespace's blocks are given as they are found. Those of several must be sorted first, and a filter may
    // reject a great many, so in those cases the search is bounded beforehand.
    if (!isOne || keyHashes) {
      const count = keyHashes ? Math.ceil(FILTER_TESTS_MAX / Math.max(1, keyHashes.length)) : FOUND_BLOCKS_MAX;
      const last = this.#sql<Pick<Block, 'through'>>(
        `SELECT through FROM ${source} ORDER BY through LIMIT 1 OFFSET @count + 0`,
      ).get({ ...bounds, count });
      bounds.through = last?.through ?? limit;
    }
    const filter = keyHashes
      ? `AND (operations & ~${DOCUMENT_OPERATIONS} OR ${mayHoldSql('keyFilter', keyHashes.length)})`
      : '';
    const blocks = this.#sql<Block>(
      `SELECT ${COLUMNS.join()} FROM ${source} ${filter} ORDER BY through, throughIndex`,
    ).iterate({ ...bounds, ...probesOf(keyHashes ?? []) });
    return { blocks, through: bounds.through };
  }
}
