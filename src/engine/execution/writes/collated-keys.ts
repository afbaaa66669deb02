import type { Doc } from '../../base/bson/document.js';
import { encodeKey, KEY_END, type Span } from '../../base/bson/key.js';
import { changedKeyValues, firstShared } from '../../query/indexes/collated.js';
import type { Collection } from '../../storage/state/collection.js';
import { duplicateKey } from '../schema/storable.js';
import type { Draft } from './draft.js';

const SCAN_ROWS_MAX = 64;

/** Throws if a change would repeat a value in a unique index with a collation, whose keys only find the suspects. */
export async function checkCollatedKeys(
  draft: Draft,
  collection: Collection,
  before: Doc | undefined,
  after: Doc,
): Promise<void> {
  const ownId = before && encodeKey(before.get('_id') ?? null);
  for (const index of collection.collatedUniqueIndexes) {
    const { definition } = index;
    for (const [key, values] of changedKeyValues(definition, before, after).taken) {
      draft.requireApplied(collection, index, key);
      for (let span: Span | undefined = { from: key, to: key + KEY_END }; span; ) {
        const { rows, rest } = await draft.scan(collection, index, { span, reverse: false, rowsMax: SCAN_ROWS_MAX });
        for (const { document } of rows.filter(({ id }) => id !== ownId)) {
          const duplicate = firstShared(definition, values, definition.keyValues(document).get(key));
          if (duplicate) throw duplicateKey(collection, definition, duplicate);
        }
        span = rest;
      }
    }
  }
}
