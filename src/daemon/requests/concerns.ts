import { Doc, type Fields } from '../../engine/base/bson/document.js';
import { FieldReader } from '../../engine/base/bson/fields.js';
import { wholeNumber } from '../../engine/base/bson/numbers.js';
import { CODES, type CodeName, CommandError } from '../../engine/base/errors.js';
import { DONE } from '../../engine/base/structures/deferred.js';
import { raceTimer } from '../../engine/base/time/clock.js';
import { type ClusterTime, describeTime, fromTimestamp } from '../../engine/base/time/cluster-time.js';
import type { Operation } from '../../engine/base/time/operation.js';
import type { WriteCore } from '../../engine/cluster/core.js';
import type { Engine } from '../../engine/engine.js';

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

const timeNeededBy = (concern: ReadConcern | undefined): ClusterTime => concern?.at ?? concern?.after ?? 0;

/** Resolves when this node can serve the read. */
export function awaitReadable(
  core: WriteCore,
  concern: ReadConcern | undefined,
  mayLag: boolean,
  operation: Operation,
): Promise<void> {
  const isFreshEnough = mayLag && concern?.level !== 'linearizable' && timeNeededBy(concern) <= core.replica.time;
  return isFreshEnough ? DONE : operation.wait(core.barrier());
}

/** The time to read at, after `awaitReadable`. */
export function readTimeOf(core: WriteCore, concern: ReadConcern | undefined): ClusterTime {
  const needed = timeNeededBy(concern);
  if (needed > core.replica.time) {
    throw new CommandError(
      'InvalidOptions',
      `The read concern's time, ${describeTime(needed)}, is later than the cluster time`,
    );
  }
  return concern?.at ?? core.replica.time;
}

/** Every write waits for a durable majority, whatever is asked. */
export interface WriteConcern {
  /** How many nodes must have applied it. */
  readonly nodes: number;
  readonly timeoutMs: number | undefined;
}

export function parseWriteConcern(document: Doc): WriteConcern {
  const fields = new FieldReader(document, 'writeConcern');
  const w = fields.value('w') ?? 'majority';
  const timeoutMs = fields.count('wtimeout');
  fields.accept('j', 'fsync', 'provenance');
  fields.finish();
  const nodes = w === 'majority' ? 1 : wholeNumber(w);
  if (nodes !== undefined && nodes >= 0) return { nodes, timeoutMs };
  throw new CommandError('UnknownReplWriteConcern', 'w must be a number of nodes or "majority"');
}

const concernError = (codeName: CodeName, errmsg: string, errInfo?: Doc) =>
  Doc.from({ code: CODES[codeName], codeName, errmsg, errInfo });

const TIMED_OUT = concernError(
  'WriteConcernFailed',
  'waiting for replication timed out; the write may or may not be applied',
  Doc.from({ wtimeout: true }),
);
const TOO_FEW_NODES = concernError(
  'UnsatisfiableWriteConcern',
  'Not enough data-bearing nodes; the write was applied on those there are',
);

/** How often a write with a `wtimeout` that is still running checks whether replication is what holds it up. */
const REPLICATION_CHECK_MS = 50;

/**
 * As in MongoDB, a write goes on whether or not its concern is met, and the reply says if it was not. `wtimeout` bounds
 * the wait for replication alone, and not a search or a wait for a lock.
 */
export async function meetWriteConcern(
  { nodes, timeoutMs }: WriteConcern,
  { core, membership }: Engine,
  operation: Operation,
  writing: Promise<Fields>,
): Promise<Fields> {
  if (timeoutMs && (await stallsOnReplication(core, writing, timeoutMs))) return { n: 0, writeConcernError: TIMED_OUT };
  const reply = await writing;
  if (nodes <= 1) return reply;
  if (nodes > core.state.members.list().length) return { ...reply, writeConcernError: TOO_FEW_NODES };
  const isMet = await operation.wait(membership.awaitApplied(nodes, timeoutMs || undefined));
  return isMet ? reply : { ...reply, writeConcernError: TIMED_OUT };
}

/** Whether, before the write ends, a majority of the cluster goes for that long without answering. */
async function stallsOnReplication(core: WriteCore, writing: Promise<unknown>, timeoutMs: number): Promise<boolean> {
  const hasEnded = Promise.allSettled([writing]).then(() => true);
  while (!(await raceTimer(core.clock, REPLICATION_CHECK_MS, hasEnded, () => false))) {
    const isAnswered = Promise.race([hasEnded, Promise.allSettled([core.confirmMajority()])]);
    if (!(await raceTimer(core.clock, timeoutMs, isAnswered, () => false))) return true;
  }
  return false;
}
