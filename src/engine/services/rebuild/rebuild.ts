import { mkdirSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { syncDirectory } from '../../base/files.js';
import type { NodeId } from '../../base/peers.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import { HISTORY_DIRECTORY } from '../../storage/history/archive/files.js';
import type { ClusterState } from '../../storage/state/cluster-state.js';
import { STORE_FILE, SUMS_FILE } from '../../storage/store/sqlite/database.js';
import { Scope } from '../streams/scope.js';
import { type DocumentDamage, DocumentMerge } from './documents.js';
import { type LostHistory, mergeHistory } from './history.js';
import { NodeCopy, type Source } from './node-copy.js';
import { Replay, type ReplayPlan } from './replay.js';

export interface RebuildOptions {
  readonly sources: readonly Source[];
  /** This folder becomes the state directory. */
  readonly directory: string;
  readonly clusterId: string;
  readonly node: NodeId;
  /** What to replay, if the sources are the base of a backup that has increments. */
  readonly replay?: ReplayPlan | undefined;
  /** Is awaited between pieces of work, and may end the work by throwing. */
  pause(): Promise<void>;
}

export interface Rebuilt extends DocumentDamage {
  readonly formerClusterId: string;
  /** The last commit that any source had applied, or at which the replay ended. */
  readonly time: ClusterTime;
  /** The nodes that were read, newest first. */
  readonly sources: readonly { readonly node: NodeId; readonly time: ClusterTime }[];
  readonly history: LostHistory | undefined;
  /** The consumers whose streams will fail, because their history or their documents are missing. */
  readonly consumers: readonly string[];
}

const WORK_DIRECTORY = 'work';

/**
 * Merges what some nodes of a cluster had into the state of a new cluster of one node, with an empty journal. The
 * newest is the base: it gives the shared state and keeps what it holds, so one that holds everything costs nothing.
 */
export async function rebuild(options: RebuildOptions): Promise<Rebuilt> {
  const { sources, directory, pause } = options;
  const work = join(directory, WORK_DIRECTORY);
  const copies: NodeCopy[] = [];
  let rebuilt: Rebuilt;
  try {
    mkdirSync(join(directory, HISTORY_DIRECTORY), { recursive: true, mode: 0o700 });
    for (const source of sources) {
      await pause();
      copies.push(open(source, join(work, String(copies.length))));
    }
    copies.sort((a, b) => b.position - a.position || b.store.bytes - a.store.bytes);
    rebuilt = await merge(copies as [NodeCopy], options);
  } finally {
    for (const { store } of copies) store.close();
  }
  const merged = (copies[0] as NodeCopy).store.directory;
  for (const name of [STORE_FILE, SUMS_FILE]) renameSync(join(merged, name), join(directory, name));
  for (const name of readdirSync(join(merged, HISTORY_DIRECTORY))) {
    renameSync(join(merged, HISTORY_DIRECTORY, name), join(directory, HISTORY_DIRECTORY, name));
  }
  rmSync(work, { recursive: true });
  for (const folder of [join(directory, HISTORY_DIRECTORY), directory]) syncDirectory(folder);
  return rebuilt;
}

function open(source: Source, directory: string): NodeCopy {
  try {
    return new NodeCopy(source, directory);
  } catch (error) {
    throw new Error(`Cannot open a copy of ${source.directory}: ${(error as Error).message}`, { cause: error });
  }
}

async function merge(copies: readonly [NodeCopy, ...NodeCopy[]], options: RebuildOptions): Promise<Rebuilt> {
  const [base, ...others] = copies;
  const { state, store } = base;
  const formerClusterId = state.head.clusterId;
  const stranger = others.find((other) => other.state.head.clusterId !== formerClusterId);
  if (stranger) throw new Error(`${base.source.directory} and ${stranger.source.directory} are of different clusters.`);

  const history = await mergeHistory(base, others, options.directory, options.pause);
  const damage = await new DocumentMerge(base, others, options.pause).run();
  const isWhole = !history && damage.ranges.length === 0;
  if (options.replay && isWhole) await new Replay(base, options.node, options.pause).run(options.replay);
  const { time } = state.head;
  const damaged = [...new Set(damage.ranges.map(({ namespace }) => namespace))];
  const consumers = state.consumers.list().flatMap(([name, { floorMax, follows }]) => {
    const isStranded = history && floorMax < history.through;
    return isStranded || damaged.some((each) => follows && Scope.named(follows.scope).contains(each)) ? name : [];
  });
  state.lineage.fork(time, damaged);
  adopt(state, options);
  state.save();
  store.commit();
  const sources = copies.map((copy) => ({ node: copy.source.node, time: copy.state.head.time }));
  return { ...damage, formerClusterId, time, sources, history, consumers };
}

function adopt({ head, members, parts, ranges, segments }: ClusterState, { clusterId, node }: RebuildOptions): void {
  Object.assign(head, { clusterId, backedUpThrough: undefined, applied: { ...head.applied, revision: 0 } });
  for (const former of members.forgetAll()) parts.discardAll(former);
  for (const { placements } of [ranges, segments]) {
    for (const [item] of [...placements.entries()]) placements.assign(item, [node], head.time);
  }
}
