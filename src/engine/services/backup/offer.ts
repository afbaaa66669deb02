import { subtract } from '../../base/keys/spans.js';
import type { NodeId } from '../../base/peers.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import type { LocalCore } from '../../cluster/core.js';
import { HISTORY_DIRECTORY } from '../../storage/history/archive/files.js';
import { STORE_FILE } from '../../storage/store/sqlite/database.js';
import type { BackupFile } from './files.js';

/** Ranges and segments of history, by id. */
export interface Lacks {
  readonly ranges: readonly number[];
  readonly segments: readonly ClusterTime[];
}

/** What one node has of the cluster at one position. Paths are within its state directory. */
export interface Offer {
  readonly node: NodeId;
  readonly position: number;
  readonly time: ClusterTime;
  readonly store: BackupFile;
  readonly segments: readonly { readonly id: ClusterTime; readonly files: readonly BackupFile[] }[];
  readonly lacks: Lacks;
}

export interface Cover {
  /** The path of each file begins with the node that has it. */
  readonly files: readonly BackupFile[];
  /** What none of the nodes has. */
  readonly lacks: Lacks;
}

export const countOf = ({ ranges, segments }: Lacks): number => ranges.length + segments.length;

/** Goes by what the node really holds, which may be more or less than is placed on it. */
export function lacksOf({ state, replica: { store, history } }: LocalCore): Lacks {
  const ranges = state.ranges.all().filter((range) => subtract([range], store.holdings.of(range.space)).length > 0);
  const segments = state.segments.all().filter(({ id }) => !history.archive.files.get(id));
  return { ranges: ranges.map(({ id }) => id), segments: segments.map(({ id }) => id) };
}

/** Describes the node's files as of the last checkpoint, which must have been just now. */
export function offerOf(core: LocalCore): Offer {
  const { store, history, saved, time } = core.replica;
  const { files } = history.archive;
  return {
    node: core.nodeId,
    position: saved.position,
    time,
    store: { path: STORE_FILE, bytes: store.bytes },
    segments: files.all().map((copy) => ({
      id: copy.segment,
      files: [...files.files([copy])].map(([name, bytes]) => ({ path: `${HISTORY_DIRECTORY}/${name}`, bytes })),
    })),
    lacks: lacksOf(core),
  };
}

function common(a: Lacks, b: Lacks): Lacks {
  const [ranges, segments] = [new Set(b.ranges), new Set(b.segments)];
  return { ranges: a.ranges.filter((id) => ranges.has(id)), segments: a.segments.filter((id) => segments.has(id)) };
}

/** Takes whichever node has most of what is still lacking, until none adds anything. Of equals, it takes the first. */
export function coverOf(offers: readonly [Offer, ...Offer[]]): Cover {
  const files: BackupFile[] = [];
  for (let lacks: Lacks | undefined; ; ) {
    const best = offers
      .map((offer) => ({ offer, left: common(lacks ?? offer.lacks, offer.lacks) }))
      .reduce((a, b) => (countOf(b.left) < countOf(a.left) ? b : a));
    if (lacks && countOf(best.left) === countOf(lacks)) return { files, lacks };
    const { node, store, segments } = best.offer;
    const wanted = lacks && new Set(lacks.segments);
    const taken = segments.filter(({ id }) => wanted?.has(id) ?? true).flatMap((segment) => segment.files);
    for (const { path, bytes } of [store, ...taken]) files.push({ path: `${node}/${path}`, bytes });
    lacks = best.left;
  }
}
