import { CommandError } from '../../base/errors.js';
import type { NodeId } from '../../base/peers.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import type { UpkeepCore } from '../../cluster/core.js';
import { askBriefly, ReplicaRead } from '../../cluster/replica-read.js';
import { Method } from '../../cluster/rpc.js';
import { segmentOf } from '../../cluster/subjects.js';
import { FILE_HEADER, partsOf, type SegmentPart } from '../../storage/history/archive/files.js';
import type { Segment } from '../../storage/state/segments.js';

const PIECE_BYTES = 1024 * 1024;

interface PieceRequest {
  readonly segment: ClusterTime;
  readonly number: number;
  readonly part: SegmentPart;
  readonly start: number;
}

const DESCRIBE = new ReplicaRead(
  'describeSegment',
  async (core: UpkeepCore, request: { time: ClusterTime; segment: ClusterTime }) => {
    const { archive } = core.replica.history;
    const { through } = core.state.segments.get(request.segment) ?? {};
    if (through && (archive.files.get(request.segment)?.through ?? through) < through) await core.checkpoint();
    core.checkServing();
    const copy = archive.files.get(request.segment);
    if (!copy || !through || copy.through < through) return null;
    return { reply: { node: core.nodeId, copy, blocks: archive.blocksOf(copy) } };
  },
);

/** Replicas lay a segment out differently, so every piece comes from the node that described it. */
const PIECE = new Method<PieceRequest, Buffer | undefined>('segmentPiece');

export function serveSegments(core: UpkeepCore): void {
  DESCRIBE.serve(core);
  core.links.service.on(PIECE, ({ segment, number, part, start }) => {
    core.checkServing();
    const { history } = core.replica;
    const copy = history.archive.files.get(segment);
    if (copy?.number !== number || copy[part] <= start) return undefined;
    return history.readSound(() => {
      history.archive.check(copy, part, start, PIECE_BYTES);
      return history.archive.files.read(copy, part, start, Math.min(PIECE_BYTES, copy[part] - start));
    });
  });
}

/** Copies a segment that has ended. `pace` is awaited after each piece. */
export async function copySegment(core: UpkeepCore, segment: Segment, pace: () => Promise<void>): Promise<void> {
  const request = { time: core.replica.time, segment: segment.id };
  const { node, copy: original, blocks } = await DESCRIBE.ask(core, request, segmentOf(core, segment), 0);
  const copy = await core.change(({ history }) => history.archive.files.begin(segment.id));
  try {
    for (const part of partsOf(original)) {
      for (let start = FILE_HEADER.length; start < original[part]; start += PIECE_BYTES) {
        const piece = await fetchPiece(core, node, { segment: segment.id, number: original.number, part, start });
        await core.change(({ history }) => history.archive.files.append(copy, part, piece));
        await pace();
      }
    }
    await core.change(({ history }) =>
      history.archive.adopt(Object.assign(copy, { through: original.through }), blocks),
    );
  } catch (error) {
    await core.change(({ history }) => history.archive.files.discard(copy));
    throw error;
  }
}

async function fetchPiece(core: UpkeepCore, node: NodeId, request: PieceRequest): Promise<Buffer> {
  const piece = await askBriefly(core, node, PIECE, request);
  if (piece) return piece;
  throw new CommandError('HostUnreachable', `${node} stopped sending a segment of history`);
}
