import { Doc } from '../../base/bson/document.js';
import { EVERYTHING, type Key, type Span } from '../../base/bson/key.js';
import type { Value } from '../../base/bson/value.js';
import { CHUNK_CHANGES_MAX } from '../../base/limits.js';
import type { Operation } from '../../base/time/operation.js';
import { detached } from '../../query/expression/bounds.js';
import type { Collection, Index } from '../../storage/state/collection.js';
import type { Snapshot } from '../reads/snapshot.js';

export interface Duplicate {
  readonly keyValue: Doc;
  /** The `_id`s of the documents that share the value. */
  readonly ids: Value[];
}

export type IndexReader = Pick<Snapshot, 'scanEntries' | 'fetch'>;

/** Enough to show what is wrong, however many documents share a key. */
const HOLDERS_MAX = 10_000;

/** The keys that several entries of an index have, each with the keys of their documents. */
async function* sharedKeys(
  snapshot: IndexReader,
  collection: Collection,
  index: Index,
  operation: Pick<Operation, 'pause'>,
) {
  let run = { key: '' as Key, holders: [] as Key[] };
  for (let span: Span | undefined = EVERYTHING; span; ) {
    await operation.pause();
    const { rows, rest } = await snapshot.scanEntries(collection, index, {
      span,
      reverse: false,
      rowsMax: CHUNK_CHANGES_MAX,
    });
    for (const { key: entry, value: id } of rows) {
      const key = entry.slice(0, -id.length);
      if (key !== run.key) {
        if (run.holders.length > 1) yield run;
        run = { key, holders: [] };
      }
      if (run.holders.length < HOLDERS_MAX) run.holders.push(id);
    }
    span = rest;
  }
  if (run.holders.length > 1) yield run;
}

/** Yields each value that several documents share in the index. An index with none can be unique. */
export async function* duplicatesIn(
  snapshot: IndexReader,
  collection: Collection,
  index: Index,
  operation: Pick<Operation, 'pause'>,
): AsyncGenerator<Duplicate> {
  const { definition } = index;
  for await (const { key, holders } of sharedKeys(snapshot, collection, index, operation)) {
    let keyValue: Doc | undefined;
    const ids: Value[] = [];
    for (const holder of holders) {
      await operation.pause();
      const [document = Doc.EMPTY] = await snapshot.fetch(collection, [holder]);
      keyValue ??= definition.keyValue(document, key).detach();
      ids.push(detached(document.get('_id') ?? null));
    }
    yield { keyValue: keyValue as Doc, ids };
  }
}
