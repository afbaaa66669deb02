import { join } from 'node:path';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import { type Copy, partsOf, pathOf } from '../../storage/history/archive/files.js';
import type { Segment } from '../../storage/state/segments.js';
import type { NodeCopy } from './node-copy.js';

export interface LostHistory {
  /** How many segments no node has the whole of. */
  readonly segments: number;
  /** The last event of the newest of them. History now begins after it. */
  readonly through: ClusterTime;
}

/** A node that was behind may have only the beginning of a segment, and a backup has each from one node alone. */
function wholeCopyIn(holder: NodeCopy, { id, through, imageBytes }: Segment): Copy | undefined {
  const saved = holder.archive.files.get(id);
  const copy = saved && { ...saved, images: imageBytes > 0 ? saved.images : 0 };
  const isWhole =
    copy?.through === through && partsOf(copy).every((part) => holder.has(pathOf(copy, part), copy[part]));
  return isWhole ? copy : undefined;
}

/**
 * Gives the base every segment, with the files in `directory`. A stream must never step over a gap, so the floor rises
 * past the newest segment that is missing.
 */
export async function mergeHistory(
  base: NodeCopy,
  others: readonly NodeCopy[],
  directory: string,
  pause: () => Promise<void>,
): Promise<LostHistory | undefined> {
  const { state, archive } = base;
  const { head, segments } = state;
  const holderOf = (segment: Segment) => [base, ...others].find((holder) => wholeCopyIn(holder, segment));
  const missing = segments.all().filter((segment) => !holderOf(segment));
  const through = missing.at(-1)?.through;
  head.historyFloor = Math.max(head.historyFloor, through ?? 0);
  head.imageFloor = Math.max(head.imageFloor, head.historyFloor);
  segments.giveUpBasesThrough(through ?? 0);
  segments.expire(head.historyFloor, head.imageFloor);

  for (const copy of archive.files.all()) {
    const segment = segments.get(copy.segment);
    if (!segment || !wholeCopyIn(base, segment)) archive.release(copy);
  }
  for (const segment of segments.all()) {
    await pause();
    const holder = holderOf(segment) as NodeCopy;
    const original = wholeCopyIn(holder, segment) as Copy;
    const copy = holder === base ? original : { ...original, number: archive.files.begin(segment.id).number };
    for (const part of partsOf(copy)) holder.bring(pathOf(original, part), join(directory, pathOf(copy, part)));
    archive.adopt(copy, holder === base ? [] : holder.archive.blocksOf(original));
  }
  return through ? { segments: missing.length, through } : undefined;
}
