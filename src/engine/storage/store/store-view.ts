import type { Key } from '../../base/bson/key.js';
import type { Holdings } from './holdings.js';
import type { SavedMap } from './saved-map.js';
import type { PageSums } from './sqlite/page-sums.js';
import type { Store } from './store.js';
import type { VersionedTable } from './tables/versioned-table.js';

export type TableView<V extends Buffer | string> = Pick<
  VersionedTable<V>,
  | 'get'
  | 'getMany'
  | 'hasUnsaved'
  | 'holdsMore'
  | 'lastWriteTo'
  | 'measure'
  | 'page'
  | 'rowsPerPage'
  | 'savedKeyAt'
  | 'scan'
  | 'scanKeys'
  | 'wasWrittenAfter'
>;

/** A store without the means to change it. */
export interface StoreView extends Pick<Store, 'bytes' | 'checkPages' | 'directory' | 'disk' | 'isFrozen'> {
  readonly documents: TableView<Buffer>;
  readonly entries: TableView<Key>;
  readonly holdings: Pick<
    Holdings,
    'firstReleased' | 'has' | 'isWhole' | 'of' | 'readableAt' | 'releasedOf' | 'spaces'
  >;
  readonly maps: { named(kind: string): Pick<SavedMap<string | number, unknown>, 'entries'> };
  readonly sums: Pick<PageSums, 'read'>;
}
