import { type Evidence, tokenOf } from './evidence.js';
import { checkReads } from './reads.js';
import { checkReplay, replay } from './replay.js';
import { checkStreams, countThrough, mergeStreams } from './streams.js';
import { type Violation, violation } from './violation.js';
import { checkWrites, findAuthors } from './writes.js';

/** Every breach of the stream guarantees that the evidence shows. It reads nothing but its argument. */
export function check(evidence: Evidence): Violation[] {
  const merged = mergeStreams(evidence);
  const inStreams = [...checkStreams(evidence.readings, merged)];
  const { lastEvent } = evidence;
  if (!lastEvent || !evidence.readings.some((reading) => evidence.isReadToEnd(reading))) {
    return [...inStreams, violation('inconclusive', 'No stream delivered everything up to the last write.')];
  }

  // A write that its client gave up on may land even after the last one, where streams stop at different points.
  const changes = replay(merged.slice(0, countThrough(merged, tokenOf(lastEvent))));
  const authorOf = findAuthors(evidence.writes);
  return [
    ...inStreams,
    ...checkWrites(evidence.writes, changes, authorOf),
    ...checkReplay(changes),
    ...checkReads(evidence.reads, changes, authorOf),
  ];
}
