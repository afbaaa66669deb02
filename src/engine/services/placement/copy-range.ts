import type { Key, Span } from '../../base/bson/key.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import type { UpkeepCore } from '../../cluster/core.js';
import { ReplicaRead } from '../../cluster/replica-read.js';
import { rangeAt } from '../../cluster/subjects.js';
import { SCAN } from '../../execution/reads/held.js';
import type { Collection } from '../../storage/state/collection.js';
import type { Space } from '../../storage/store/tables/versioned-table.js';

const CHUNK_DOCUMENTS_MAX = 1024;

interface ChunkRequest {
  readonly space: Space;
  readonly time: ClusterTime;
  readonly span: Span;
  /** The space that keeps a capped collection's order, which cannot be derived from its documents. */
  readonly order: Space | undefined;
}

export const CHUNK = new ReplicaRead('chunk', async (core, { space, time, span, order }: ChunkRequest) => {
  const scan = { span, reverse: false, rowsMax: CHUNK_DOCUMENTS_MAX };
  const answer = await SCAN.answer(core, { space, time, scan, where: undefined });
  if (!answer || !('reply' in answer)) return answer;
  const { rows, rest } = answer.reply;
  const arrivalOf = (id: Key) => (order ? core.replica.documents.arrivals.of(order, id, time) : undefined);
  const documents = rows.map(({ id, document }) => ({ id, document, arrival: arrivalOf(id) }));
  return { reply: { documents, to: rest?.from ?? span.to } };
});

/**
 * Copies the first documents of a span as of this node's applied time. The writes that it applies meanwhile are put
 * aside and laid over them, so neither node stops, and from then on the chunk is kept current like any other.
 */
export async function copyChunk(core: UpkeepCore, { space, cap }: Collection, span: Span): Promise<void> {
  const time = await core.change((replica) => {
    replica.documents.expect(space, span);
    return replica.time;
  });
  try {
    const request = { space, time, span, order: cap?.order.space };
    const chunk = await CHUNK.ask(core, request, rangeAt(core, space, span.from), 0);
    await core.changeInSlices(({ documents }) => documents.install(chunk.documents, chunk.to, time));
  } finally {
    await core.change(({ documents }) => documents.expectNothing());
  }
}
