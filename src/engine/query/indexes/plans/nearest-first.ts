import FlatQueue from 'flatqueue';
import type { Doc } from '../../../base/bson/document.js';
import type { Key, Span } from '../../../base/bson/key.js';
import { CHUNK_CHANGES_MAX } from '../../../base/limits.js';
import { compacted } from '../../expression/bounds.js';
import { type Cell, childrenOf, FINEST_LEVEL, type Gauge, levelOf } from '../../geo/cells.js';
import type { Near } from '../../geo/near.js';
import { HELD_DOCUMENT_BYTES, StageReservation } from '../../pipeline/batches.js';
import { keysOn, keysWithin } from '../keys/geo-keys.js';
import type { IndexAccess, Row } from './scan.js';

/** A cell with more entries than this is split before it is read. It grows as a search goes on, to need fewer reads. */
const CELL_ENTRIES_FIRST = 16;
const CELL_ENTRIES_MAX = 1024;

/** Bounds on a cell's distance are widened by this share, which is more than their rounding error. */
const SLACK = 1e-7;

/** A cell of the index, under one value of the fields that come before the geospatial one. */
export interface Tile {
  readonly prefix: Key;
  readonly cell: Cell;
}

export interface NearSearch {
  readonly near: Near;
  readonly gauge: Gauge;
  readonly distanceOf: (doc: Doc) => number;
  /** Where the search begins. */
  readonly tiles: readonly Tile[];
  /** Parts of the index that are in no order of place, and so are read whole at the start. */
  readonly unordered: readonly Span[];
}

/**
 * Gives the matches in order of distance, by best-first search. Tiles wait in a queue by the least distance that
 * anything in them can have. The nearest is split if it is crowded and read if it is not, and a document is given once
 * no waiting tile could hold a nearer one. So the work depends on how many are taken, and not on how many there are.
 */
export async function* nearestFirst<T extends Row>(
  { near, gauge, distanceOf, ...start }: NearSearch,
  access: IndexAccess<T>,
): AsyncGenerator<readonly T[]> {
  using holding = new StageReservation('$near');
  const tiles = new FlatQueue<Tile>();
  const found = new FlatQueue<T>();

  function enqueue(tile: Tile): void {
    const [least, most] = gauge(tile.cell);
    const bound = least * (1 - SLACK);
    const isInRange = bound <= near.distanceMax && most * (1 + SLACK) >= near.distanceMin;
    if (isInRange && Number.isFinite(bound)) tiles.push(tile, bound);
  }

  async function read(spans: readonly Span[]): Promise<void> {
    for await (const rows of access.read(spans)) {
      for (const row of rows) {
        holding.add(row.document.byteLength + HELD_DOCUMENT_BYTES);
        found.push({ ...row, document: compacted(row.document) }, distanceOf(row.document));
      }
    }
  }

  function takeWithin(distance: number): T[] {
    const rows: T[] = [];
    while (found.length > 0 && (found.peekValue() as number) <= distance && rows.length < CHUNK_CHANGES_MAX) {
      const row = found.pop() as T;
      holding.add(-row.document.byteLength - HELD_DOCUMENT_BYTES);
      rows.push(row);
    }
    // The queue would otherwise keep the rows that it has given up.
    found.shrink();
    return rows;
  }

  start.tiles.forEach(enqueue);
  await read(start.unordered);
  for (let readCount = 0; tiles.length + found.length > 0; ) {
    const rows = takeWithin(tiles.peekValue() ?? Number.POSITIVE_INFINITY);
    if (rows.length > 0) {
      yield rows;
      continue;
    }
    const { prefix, cell } = tiles.pop() as Tile;
    const under = ({ from, to }: Span) => ({ from: prefix + from, to: prefix + to });
    const span = under(keysWithin(cell));
    const entriesMax = Math.min(CELL_ENTRIES_FIRST + readCount, CELL_ENTRIES_MAX);
    if (levelOf(cell) < FINEST_LEVEL && (await access.holdsMoreThan(entriesMax, span))) {
      for (const child of childrenOf(cell)) enqueue({ prefix, cell: child });
      if (access.isMultikey()) await read([under(keysOn(cell))]);
    } else {
      await read([span]);
      readCount++;
    }
  }
}
