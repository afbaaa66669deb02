import assert from 'node:assert';
import { Doc } from '../../base/bson/document.js';
import { EVERYTHING, type Span } from '../../base/bson/key.js';
import { CHUNK_CHANGES_MAX } from '../../base/limits.js';
import { Catalog } from '../state/catalog.js';
import type { Collection, Index } from '../state/collection.js';
import type { Store } from '../store/store.js';
import { LATEST } from '../store/tables/unsaved-table.js';

/** Bounds SQLite's log. */
const UNCOMMITTED_ROWS_MAX = 100_000;

/** Version 1 made the keys of collated indexes with the ICU inside Node.js. They are made anew from the documents. */
export function rebuildCollatedIndexes(store: Store): void {
  const unused = () => assert.fail('a migration defines no collection');
  const catalog = new Catalog(store.maps, unused, unused);
  for (const collection of catalog.indexed()) {
    for (const index of collection.indexes) {
      if (!index.definition.collation) continue;
      while (store.writer.entries.purgeSome(index.space) > 0);
      store.commit();
      fill(store, collection, index);
    }
  }
}

function fill(store: Store, { space }: Collection, index: Index): void {
  let uncommitted = 0;
  for (let span: Span | undefined = EVERYTHING; span; ) {
    const { rows, rest } = store.documents.scan(space, { span, reverse: false, rowsMax: CHUNK_CHANGES_MAX }, LATEST);
    for (const { key: id, value } of rows) {
      for (const key of index.definition.keysIfFit(Doc.read(value))) store.entries.insert(index.space, key + id, id, 0);
    }
    uncommitted += rows.length;
    if (uncommitted >= UNCOMMITTED_ROWS_MAX) {
      store.commit();
      uncommitted = 0;
    }
    span = rest;
  }
}
