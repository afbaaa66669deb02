import type { Db, Document, Long } from 'mongodb';
import type { RawValue } from '../ejson/raw.js';
import { toDriverId } from '../ejson/values.js';
import { pinnedSender } from './pinned.js';
import { inBatches } from './raw-writes.js';

/** Batches are asked for at about this size. A server would fill 16 MiB, which only costs memory. */
const BATCH_BYTES = 2 * 1024 * 1024;
const FIRST_BATCH_DOCUMENTS = 1000;

interface Reply {
  cursor: { id: Long; ns: string; firstBatch?: Buffer[]; nextBatch?: Buffer[] };
}

const AS_BYTES = { fieldsAsRaw: { firstBatch: true, nextBatch: true }, promoteLongs: false, ignoreUndefined: true };

/**
 * The results of a command that opens a cursor, as bytes, in batches that are never empty. Each batch is fetched while
 * the caller works on the one before it.
 */
export async function* readBatches(database: Db, command: Document): AsyncGenerator<Buffer[]> {
  const session = database.client.startSession({ causalConsistency: false });
  const send = pinnedSender(database, { ...AS_BYTES, session }) as (request: Document) => Promise<Reply>;
  let next: Promise<Reply> | undefined = send(
    'find' in command ? { ...command, batchSize: FIRST_BATCH_DOCUMENTS } : command,
  );
  try {
    while (next) {
      const { cursor }: Reply = await next;
      const batch = cursor.firstBatch ?? cursor.nextBatch ?? [];
      const bytes = batch.reduce((sum, document) => sum + document.length, 1);
      const batchSize = Math.max(1, Math.round((BATCH_BYTES * batch.length) / bytes));
      next = cursor.id.isZero() ? undefined : send({ getMore: cursor.id, collection: collectionOf(cursor), batchSize });
      // Its failure is met when it is awaited, which may be later than Node.js would look for a handler.
      next?.catch(() => {});
      if (batch.length > 0) yield batch;
    }
  } finally {
    // A caller that stopped early has left the cursor open.
    const open = (await next?.catch(() => undefined))?.cursor;
    if (open && !open.id.isZero()) await send({ killCursors: collectionOf(open), cursors: [open.id] }).catch(() => {});
    await session.endSession();
  }
}

const collectionOf = ({ ns }: Reply['cursor']): string => ns.slice(ns.indexOf('.') + 1);

/** All the documents of some batches, for results that are known to fit in memory. */
export async function gather(batches: AsyncIterable<Buffer[]>): Promise<Buffer[]> {
  const all: Buffer[][] = [];
  for await (const batch of batches) all.push(batch);
  return all.flat();
}

export const readAll = (database: Db, command: Document): Promise<Buffer[]> => gather(readBatches(database, command));

/**
 * The documents that have these `_id`s, in no set order.
 *
 * @param options Further fields of the `find` command.
 */
export async function* findByIds(
  database: Db,
  collection: string,
  ids: readonly RawValue[],
  options: Document = {},
): AsyncGenerator<Buffer[]> {
  for (const some of inBatches(ids, ({ bytes }) => bytes.length)) {
    yield* readBatches(database, { find: collection, filter: { _id: { $in: some.map(toDriverId) } }, ...options });
  }
}
