import { BSON, type MongoClient, type Timestamp } from 'mongodb';
import { isOperationId } from '../../engine/base/origin.js';
import { asDocument, fieldOf, type RawValue, stringOf } from '../ejson/raw.js';
import { toJson } from '../ejson/write.js';
import { Failure, isUnavailable, SERVER_CODE, serverCodeOf } from '../failure.js';
import { JsonText } from '../output/result.js';
import { printable } from '../output/terminal.js';
import { formatClock, formatCount, formatNumber, unquote } from '../units.js';
import { commentText, describeAuthor } from './listing.js';
import type { Origin } from './operations.js';

interface Counts {
  readonly namespace: string;
  readonly deleted: number;
  readonly reverted: number;
  readonly reinserted: number;
}

/** What `teselaUndo` did, or on a dry run would do. Documents stay bytes, so that their keys print exactly. */
export interface UndoReply {
  readonly origin: Origin;
  readonly clusterTime: Timestamp;
  readonly operation?: string;
  readonly isAtomic: boolean;
  readonly collections: readonly Counts[];
  readonly asBeforeCount: number;
  readonly leftAloneCount: number;
  /** `{namespace, documentKey, reason}` */
  readonly leftAlone: readonly Buffer[];
  /** `{namespace, documentKey, before, after}` */
  readonly examples: readonly Buffer[];
}

export function parseOperation(text: string): string {
  const id = unquote(text).toLowerCase();
  if (isOperationId(id)) return id;
  throw new Failure(
    'usage',
    `"${text}" is not an operation.`,
    'The id of an operation has sixteen hex digits, and `tesela history` lists them.',
  );
}

/** It has no deadline, since it takes as long as the operation was large. */
export async function runUndo(client: MongoClient, id: string, dryRun: boolean): Promise<UndoReply> {
  try {
    const options = { fieldsAsRaw: { leftAlone: true, examples: true } };
    return (await client.db('admin').command({ teselaUndo: id, dryRun }, options)) as UndoReply;
  } catch (error) {
    throw explain(error as Error & { restoreUntil?: Timestamp }, dryRun);
  }
}

function explain(error: Error & { restoreUntil?: Timestamp }, dryRun: boolean): Error {
  const { message, restoreUntil } = error;
  if (restoreUntil) {
    const command = `tesela restore BACKUP --data-dir NEW --until 'Timestamp(${restoreUntil.t}, ${restoreUntil.i})'`;
    return new Failure('failed', message, `Run \`${command}\`, and copy what you need from a node started there.`);
  }
  const code = serverCodeOf(error);
  if (code === SERVER_CODE.NoSuchKey) return new Failure('failed', `${message}.`, 'See `tesela history`.');
  if (dryRun || !(isUnavailable(error) || code === SERVER_CODE.WriteConflict)) return error;
  const hint = 'Run it again. It goes on with the documents that have not been put back.';
  return new Failure(isUnavailable(error) ? 'unreachable' : 'failed', `The undo was interrupted: ${message}`, hint);
}

export const totalOf = ({ collections }: UndoReply): number =>
  collections.reduce((sum, { deleted, reverted, reinserted }) => sum + deleted + reverted + reinserted, 0);

function namedIn(entry: Buffer) {
  const field = (name: string) => fieldOf(asDocument(entry), name);
  const id = toJson(fieldOf(field('documentKey'), '_id') as RawValue);
  return { namespace: stringOf(field('namespace')) as string, id, reason: stringOf(field('reason')), field };
}

function describeCounts({ namespace, deleted, reverted, reinserted }: Counts): string[] {
  const parts = [
    reverted > 0 && `change ${formatCount(reverted, 'document')} back`,
    reinserted > 0 && `insert ${formatCount(reinserted, 'deleted document')} again`,
    deleted > 0 && `delete ${formatCount(deleted, 'inserted document')}`,
  ];
  return parts.flatMap((part) => (part ? printable(`  ${namespace}: ${part}`) : []));
}

/** What an undo would do, as lines. */
export function describePlan(plan: UndoReply): string[] {
  const { origin, clusterTime, collections, isAtomic } = plan;
  const by = describeAuthor(origin);
  const comment = origin.comment === undefined ? '' : ` (${commentText(origin.comment)})`;
  const heading = `${origin.operation}: ${origin.command}${by && ` by ${by}`} at ${formatClock(clusterTime.t * 1000)}${comment}`;
  if (totalOf(plan) === 0) return [printable(heading)];
  const manner = isAtomic ? 'in one transaction' : 'in many transactions, because it is too large for one';
  return [printable(heading), `Undoing it will, ${manner}:`, ...collections.flatMap(describeCounts)];
}

/** For a terminal: how a few of the documents would change. */
export async function describeExamples({ examples }: UndoReply, linesMax: number): Promise<string[]> {
  const { describeDifference } = await import('../delivery/destinations/terminal/describe.js');
  const { clip } = await import('../output/layout.js');
  const lines = examples
    .map(namedIn)
    .flatMap(({ namespace, id, field }) => [
      clip(printable(`For example, ${namespace} _id: ${id}`), process.stdout.columns || 80),
      ...describeDifference(field('before'), field('after'), process.stdout),
    ]);
  return lines.length > linesMax ? [...lines.slice(0, linesMax - 1), '  …'] : lines;
}

/** The documents that need nothing or are left alone, naming at most so many. */
export function describeRest({ asBeforeCount, leftAloneCount, leftAlone }: UndoReply, namesMax = Infinity): string[] {
  const named = leftAlone.slice(0, namesMax).map(namedIn);
  const unnamedCount = leftAloneCount - named.length;
  return [
    ...(asBeforeCount > 0
      ? [`Already as they were before the operation: ${formatCount(asBeforeCount, 'document')}.`]
      : []),
    ...(leftAloneCount > 0 ? [`Left alone: ${formatCount(leftAloneCount, 'document')}.`] : []),
    ...named.map(({ namespace, id, reason }) => printable(`  ${namespace} _id: ${id}: ${reason}`)),
    ...(unnamedCount > 0 ? [`  and ${formatNumber(unnamedCount)} more`] : []),
  ];
}

/** For `--json`. */
export const toUndoResult = (reply: UndoReply, dryRun: boolean) => ({
  undone: new JsonText(BSON.EJSON.stringify(reply.origin)),
  operation: reply.operation ?? null,
  dryRun,
  atomic: reply.isAtomic,
  documents: totalOf(reply),
  collections: reply.collections,
  alreadyAsBefore: reply.asBeforeCount,
  leftAloneCount: reply.leftAloneCount,
  leftAlone: reply.leftAlone
    .map(namedIn)
    .map(({ namespace, id, reason }) => ({ namespace, _id: new JsonText(id), reason })),
});
