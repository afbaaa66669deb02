import { EVERYTHING, type Span } from '../../src/engine/base/bson/key.js';
import type { StoreView } from '../../src/engine/storage/store/store-view.js';
import type { Row } from '../../src/engine/storage/store/tables/scan.js';
import { LATEST } from '../../src/engine/storage/store/tables/unsaved-table.js';

/** Every present row of a space, saved or not, in the order of their keys. */
export function rowsOf(store: StoreView, table: 'documents' | 'entries', space: number): Row<Buffer | string>[] {
  const all: Row<Buffer | string>[] = [];
  for (let span: Span | undefined = EVERYTHING; span; ) {
    const { rows, rest } = store[table].scan(space, { span, reverse: false, rowsMax: 1000 }, LATEST);
    all.push(...rows);
    span = rest;
  }
  return all;
}
