import { KEY_END, type Key, type Span } from '../../../base/bson/key.js';
import { CommandError } from '../../../base/errors.js';
import { Operation } from '../../../base/time/operation.js';
import type { ReadCore } from '../../../cluster/core.js';
import { Snapshot } from '../../../execution/reads/snapshot.js';
import { keyOf, OPERATION_BITS } from '../../../storage/history/events/event.js';
import type { Selection } from '../../../storage/history/events/selection.js';
import { comparePositions, endOf, type Token, TokenKind } from '../../../storage/history/token.js';
import { readPage } from '../../placement/pages.js';
import {
  AFTER_ALL,
  type CollectionId,
  type CopyProgress,
  collectionIdOf,
  digestOf,
  firstProgress,
  type LastKey,
  parseProgress,
} from '../copy-progress.js';
import type { StreamPlan } from '../plan.js';
import { tokenNotFound } from '../resuming.js';
import { COPY_CHUNK_DOCUMENTS } from './source.js';

const DELETES: Selection = {
  namespace: undefined,
  partition: undefined,
  wantsImages: false,
  operationsOf: () => OPERATION_BITS.delete,
};

/** How far the copy had come when the token was given out. Undefined for a stream that makes no copy. */
export async function progressAt(core: ReadCore, plan: StreamPlan, token: Token): Promise<CopyProgress | undefined> {
  if (!plan.features.copies) {
    if (token.copy)
      throw tokenNotFound('it is from the middle of a snapshot, and needs { $tesela: { snapshot: true } }');
    return undefined;
  }
  const first = firstProgress(plan.scope.name, plan.features.partition);
  // What has the name after an invalidate is another collection, which a rename may have brought in full.
  if (token.kind === TokenKind.invalidate) return first;
  checkSameQuery(plan, token);
  if (!token.copy) return { ...first, through: AFTER_ALL };

  const progress = parseProgress(token.copy);
  if (progress.binding !== first.binding) throw tokenNotFound('it is from the snapshot of another scope or partition');
  if (progress.fragments > 0 && token.time < core.replica.snapshotFloor) {
    throw new CommandError(
      'ChangeStreamFatalError',
      'Cannot resume from a fragment of a snapshot any more: resume from the last event that is whole',
    );
  }
  const key = progress.last.long && (await recoverKey(core, progress.pending[0], progress.last));
  return key ? { ...progress, last: { ...progress.last, key } } : progress;
}

/**
 * The client's set is that of the query which gave out the token, so another query's changes would not fit it. A token
 * that is neither a live query's nor from the middle of a copy is only a position, which any stream can start from.
 */
function checkSameQuery({ live }: StreamPlan, { query, copy }: Token): void {
  if (query === live?.digest || !(copy || (query && live))) return;
  throw tokenNotFound('it is from another live query. Resume with the same filter, or start without a token.');
}

/**
 * Finds the key that a token has only the beginning and a digest of. Its document is either still there, or history
 * has its delete. If neither, its whole collection has left the stream since.
 */
async function recoverKey(core: ReadCore, id: CollectionId | undefined, last: LastKey): Promise<Key | undefined> {
  const { key: prefix, long: { digest, seenAt } = { digest: '', seenAt: 0 } } = last;
  const isWanted = (key: Key) => key.startsWith(prefix) && digestOf(key) === digest;
  const operation = new Operation(core.scheduler);
  const snapshot = new Snapshot(core);
  const collection = snapshot.collections().find(({ uuid }) => uuid && collectionIdOf(uuid) === id);
  for (let span: Span | undefined = { from: prefix, to: prefix + KEY_END }; collection && span; ) {
    const scan = { span, reverse: false, rowsMax: COPY_CHUNK_DOCUMENTS };
    const { rows, rest } = await snapshot.scan(collection, undefined, scan);
    const found = rows.find(({ key }) => isWanted(key));
    if (found) return found.key;
    span = rest;
    await operation.pause();
  }
  for (let position = endOf(seenAt); comparePositions(position, endOf(snapshot.time)) < 0; ) {
    const { events, through } = await readPage(core, position, DELETES);
    const found = events.map(keyOf).find(isWanted);
    if (found) return found;
    position = through;
    await operation.pause();
  }
  return undefined;
}
