import { isDeepStrictEqual } from 'node:util';
import type { ChangeEvent, Write } from './evidence.js';
import { type Change, groupChanges } from './replay.js';
import { compareTimes, pairs } from './streams.js';
import { type Violation, violation } from './violation.js';

export type AuthorOf = (change: Change) => Write | undefined;

export function findAuthors(writes: readonly Write[]): AuthorOf {
  const deleters = new Map(writes.map((write) => [write.deletes, write]));
  return ({ event, target, after }) =>
    event.operationType === 'delete' ? deleters.get(target) : after && writes[after.by];
}

/** The stream holds what was acknowledged, once, and nothing that was refused or never asked for. */
export function* checkWrites(
  writes: readonly Write[],
  changes: readonly Change[],
  authorOf: AuthorOf,
): Generator<Violation> {
  for (const change of changes) {
    const author = authorOf(change);
    const isAskedFor = author && (author.targets?.includes(change.target) ?? true);
    if (!isAskedFor && change.event.documentKey) {
      yield violation('phantom', `No write asked for this change to ${change.target}.`, change.event);
    }
  }
  const changesByAuthor = groupChanges(changes, authorOf);
  for (const write of writes) yield* checkWrite(write, changesByAuthor.get(write) ?? []);
  yield* checkRealTime(changes, authorOf);
}

const describe = ({ id, targets, isTransaction }: Write): string =>
  `${isTransaction ? 'Transaction' : 'Write'} ${id}${targets ? ` to ${targets.join(', ')}` : ''}`;

function* checkWrite(write: Write, changes: readonly Change[]): Generator<Violation> {
  const { outcome } = write;
  const events = changes.map(({ event }) => event);
  const breach = (guarantee: Violation['guarantee'], what: string) =>
    violation(guarantee, `${describe(write)} ${what}.`, ...events);

  if (outcome.is === 'refused' && changes.length > 0) yield breach('phantom', 'was refused, but is in the stream');
  if (new Set(changes.map(({ target }) => target)).size < changes.length) yield breach('repeat', 'was applied twice');
  if (write.isTransaction && changes.length > 0) {
    if (changes.length < (write.targets?.length ?? 0)) yield breach('atomicity', 'is only partly in the stream');
    if (!isOneCommit(changes)) yield breach('atomicity', 'has events that are apart, or of different commits');
  }
  if (outcome.is !== 'acknowledged') return;
  if (changes.length !== outcome.changed) {
    const counts = `was acknowledged with ${outcome.changed} changed, and the stream has ${changes.length}`;
    yield breach(changes.length < outcome.changed ? 'loss' : 'phantom', counts);
  } else if (outcome.returned && !isDeepStrictEqual(outcome.returned, changes[0]?.after)) {
    yield breach('lost-update', `returned ${JSON.stringify(outcome.returned)}, which is not what its event says`);
  }
}

const isOneCommit = (changes: readonly Change[]): boolean =>
  changes.every(({ event }) => event.lsid !== undefined && event.txnNumber !== undefined) &&
  [...pairs(changes)].every(([a, b]) => b.index === a.index + 1 && isSameTransaction(a.event, b.event));

const isSameTransaction = (a: ChangeEvent, b: ChangeEvent): boolean =>
  compareTimes(a, b) === 0 && isDeepStrictEqual([a.lsid, a.txnNumber], [b.lsid, b.txnNumber]);

/** A write that began after another was acknowledged comes after it. */
function* checkRealTime(changes: readonly Change[], authorOf: AuthorOf): Generator<Violation> {
  let latest: { readonly write: Write; readonly event: ChangeEvent } | undefined;
  for (const change of changes) {
    const write = authorOf(change);
    if (!write) continue;
    if (!latest || write.startedAt > latest.write.startedAt) latest = { write, event: change.event };
    else if (write.outcome.is === 'acknowledged' && write.endedAt < latest.write.startedAt) {
      const message = `${describe(write)} was acknowledged before write ${latest.write.id} began, but comes after it.`;
      yield violation('real-time', message, latest.event, change.event);
    }
  }
}
