import type { Doc } from '../../engine/bson/document.js';
import { FieldReader } from '../../engine/bson/fields.js';
import { wholeNumber } from '../../engine/bson/numbers.js';
import { type ClusterTime, describeTime, fromTimestamp } from '../../engine/cluster-time.js';
import type { Core } from '../../engine/core.js';
import { CommandError } from '../../engine/errors.js';

/** Only durable, applied writes are ever read, so every level but `snapshot` means the same. */
export interface ReadConcern {
  readonly level: 'local' | 'available' | 'majority' | 'linearizable' | 'snapshot' | undefined;
  readonly after: ClusterTime | undefined;
  readonly at: ClusterTime | undefined;
}

export function parseReadConcern(document: Doc): ReadConcern {
  const fields = new FieldReader(document, 'readConcern');
  const level = fields.choice('level', ['local', 'available', 'majority', 'linearizable', 'snapshot']);
  const [after, at] = [fields.timestamp('afterClusterTime'), fields.timestamp('atClusterTime')];
  fields.accept('provenance');
  fields.finish();
  if (at && (after || level !== 'snapshot')) {
    throw new CommandError(
      'InvalidOptions',
      'atClusterTime needs the level snapshot, and cannot go with afterClusterTime',
    );
  }
  return { level, after: after && fromTimestamp(after), at: at && fromTimestamp(at) };
}

/** Waits until this node can serve the read, and returns the time that it reads at. */
export async function awaitReadTime(
  core: Core,
  concern: ReadConcern | undefined,
  mayLag: boolean,
): Promise<ClusterTime> {
  const needed = concern?.at ?? concern?.after ?? 0;
  if (!mayLag || concern?.level === 'linearizable' || needed > core.replica.time) await core.barrier();
  if (needed > core.replica.time) {
    throw new CommandError(
      'InvalidOptions',
      `The read concern's time, ${describeTime(needed)}, is later than the cluster time`,
    );
  }
  return concern?.at ?? core.replica.time;
}

/** Every write waits for a durable majority whatever is asked, so this yields only the time limit. */
export function parseWriteConcern(document: Doc, core: Core): number | undefined {
  const fields = new FieldReader(document, 'writeConcern');
  const w = fields.value('w') ?? 'majority';
  const timeoutMs = fields.count('wtimeout');
  fields.accept('j', 'fsync', 'provenance');
  fields.finish();
  if (w === 'majority') return timeoutMs;
  const count = wholeNumber(w);
  if (count === undefined || count < 0)
    throw new CommandError('UnknownReplWriteConcern', 'w must be a number of nodes or "majority"');
  if (count > 1 && count > (core.state.members.list().length >> 1) + 1) {
    throw new CommandError(
      'UnsatisfiableWriteConcern',
      `w: ${count} asks for more than a majority of the nodes, which is what a write waits for`,
    );
  }
  return timeoutMs;
}
