import { EVERYTHING } from '../../base/bson/key.js';
import type { ReadCore } from '../../cluster/core.js';
import { ID_INDEX } from '../../query/indexes/definition.js';
import type { Collection, Index } from '../../storage/state/collection.js';
import { type Found, firstRows } from './reader.js';
import { Snapshot } from './snapshot.js';

/** Nothing counts an index's bytes as it is written, and reading it whole would take as long as a scan. */
const SAMPLE_DOCUMENTS_MAX = 256;

/** What each index holds for the average document, by its name. It is taken from the first documents. */
export async function indexBytesPerDocument(core: ReadCore, collection: Collection): Promise<Map<string, number>> {
  const scan = { span: EVERYTHING, reverse: false, rowsMax: SAMPLE_DOCUMENTS_MAX };
  const rows = await firstRows(new Snapshot(core), collection, undefined, scan);
  const average = (bytesOf: (found: Found) => number) =>
    rows.reduce((total, found) => total + bytesOf(found), 0) / (rows.length || 1);
  const ready = collection.indexes.filter(({ builder }) => !builder);
  return new Map([
    [ID_INDEX.name, average(({ id }) => id.length)],
    ...ready.map((index) => [index.definition.name, average((found) => entryBytes(index, found))] as const),
  ]);
}

/** An entry's key ends in the document's key, which is its value too. */
const entryBytes = ({ definition }: Index, { id, document }: Found): number =>
  definition.keysIfFit(document).reduce((total, key) => total + key.length + 2 * id.length, 0);

export interface Share {
  documents: number;
  bytes: number;
}

/** What each node leads of a collection. */
export function sharesByLeader({ state }: ReadCore, { space }: Collection): Map<string, Share> {
  const shares = new Map<string, Share>();
  for (const { leader, documents, bytes } of state.ranges.of(space)) {
    const share = shares.get(leader) ?? { documents: 0, bytes: 0 };
    shares.set(leader, { documents: share.documents + documents, bytes: share.bytes + bytes });
  }
  return shares;
}
