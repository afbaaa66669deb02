import type { Doc } from '../../base/bson/document.js';
import type { Key, Span } from '../../base/bson/key.js';
import type { Namespace } from '../../base/namespace.js';
import type { Operation } from '../../base/time/operation.js';
import type { Collection, Index } from '../../storage/state/collection.js';
import type { Scan, Scanned } from '../../storage/store/tables/versioned-table.js';
import type { IdSet } from './id-set.js';
import type { RowFilter } from './row-filter.js';

export interface Found {
  /** Where the scan met it: its `_id` key, or its index entry. */
  readonly key: Key;
  readonly id: Key;
  readonly document: Doc;
  /** It has passed the scan's filter. A row that lacks this, such as a transaction's own write, is yet to be tested. */
  readonly isMatch?: boolean;
}

/** A span of a plan. An `exact` one holds the keys that begin with one whole value. */
export type PlannedSpan = Span & { readonly exact?: boolean };

export interface PlannedScan extends Scan {
  /** In ascending order. The rest of the span may be left out, so that one scan serves a list of values. */
  readonly within?: readonly PlannedSpan[] | undefined;
}

/** What a scan is for. It gives only the matches, and a node that scans for another sends no more than the limit. */
export interface Where {
  readonly filter: RowFilter;
  readonly operation: Operation;
  readonly limit: number | undefined;
  /** Whether the rows may come in any order, which spares a plain scan making their keys. */
  readonly isUnordered?: boolean;
  /** Whether every stored row of the scan matches, so that none need be tested. */
  readonly isExact?: boolean;
  /** Whether nothing reads the matches. An exact scan of an index may then give empty documents. */
  readonly isCounting?: boolean;
  /** Only for an index that may lead to a document many times. */
  readonly seen?: Seen | undefined;
}

/** The documents that a query need not read again. */
export interface Seen {
  /** Those that the query has had from its reader. */
  readonly given: IdSet;
  /** Those that do not match as they are stored. A transaction may have its own version, which does. */
  readonly rejected: IdSet;
}

export interface Matched extends Scanned<Found> {
  /** Documents that were read, and did not match. */
  readonly skippedCount?: number;
  /** Set if all the rows are matches that lie in one packed page, and keep that many bytes alive. */
  readonly packedBytes?: number | undefined;
}

/** The data as of one moment. Asynchronous and batched, because it may be on other nodes. */
export interface Reader {
  collection(namespace: Namespace): Collection | undefined;
  /** A bit for each field of the index on whose path any document ever had an array. */
  arrayFields(index: Index): number;
  /** Whether a span has more than so many entries, or documents. It only steers a plan, so it need not be exact. */
  holdsMoreThan(count: number, collection: Collection, index: Index | undefined, span: Span): Promise<boolean>;
  /** The documents of the first so many keys: at least one, and fewer than all if they are large. */
  fetch(collection: Collection, ids: readonly Key[]): Promise<readonly (Doc | undefined)[]>;
  /** In the order of the index, or of `_id` without one. */
  scan(collection: Collection, index: Index | undefined, scan: PlannedScan, where?: Where): Promise<Matched>;
}

/** Some rows from the start of a scan, and none only if it has none. One call of `scan` may stop before the first. */
export async function firstRows(
  reader: Reader,
  collection: Collection,
  index: Index | undefined,
  scan: Scan,
): Promise<readonly Found[]> {
  for (let span: Span | undefined = scan.span; span; ) {
    const { rows, rest }: Matched = await reader.scan(collection, index, { ...scan, span });
    if (rows.length > 0) return rows;
    span = rest;
  }
  return [];
}
