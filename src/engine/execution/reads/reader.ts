import type { Doc } from '../../base/bson/document.js';
import type { Key, Span } from '../../base/bson/key.js';
import type { Namespace } from '../../base/namespace.js';
import type { Environment } from '../../query/environment.js';
import type { Collection, Index } from '../../storage/state/collection.js';
import type { Scan, Scanned } from '../../storage/store/versioned-table.js';

export interface Found {
  /** Where the scan met it: its `_id` key, or its index entry. */
  readonly key: Key;
  readonly id: Key;
  readonly document: Doc;
  /** The node that holds it has tested it already. */
  readonly isMatch?: boolean;
}

/** What a scan is for. A node that scans for another sends only the matches, and no more than the limit. */
export interface Where {
  readonly filter: Doc;
  readonly environment: Environment;
  readonly limit: number | undefined;
}

export interface Matched extends Scanned<Found> {
  /** Read by another node, and not sent. */
  readonly skippedCount?: number;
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
  scan(collection: Collection, index: Index | undefined, scan: Scan, where?: Where): Promise<Matched>;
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
