import type { Moment } from '../events/moment.js';
import { secondsOf, type Token } from '../events/token.js';
import { Failure } from '../failure.js';
import { describeScope, mongoshHint, type Scope } from '../input/namespace.js';
import { formatTime } from '../units.js';
import { followedBy, isAfter } from './features/stage.js';
import { NewerFormat, readCheckpoint, readPosition, type SavedPosition } from './files/position-file.js';
import type { WatchFlags } from './flags.js';

export type Start =
  | { kind: 'now' }
  | { kind: 'oldest' }
  | { kind: 'since'; moment: Moment }
  | { kind: 'resumeAfter' | 'startAfter'; token: Token; source?: string };

export const resumesFromSaved = (flags: WatchFlags): boolean =>
  [flags['resume-after'], flags['start-after']].includes('saved');

/** The file is read even when the watch starts elsewhere, so that one in a newer format is left alone. */
export async function readSaved(path: string, flags: WatchFlags): Promise<SavedPosition | undefined> {
  if (flags.checkpoint) return readCheckpoint(path);
  try {
    return await readPosition(path);
  } catch (error) {
    if (resumesFromSaved(flags) || error instanceof NewerFormat) throw error;
    return undefined;
  }
}

function nothingSaved(scope: Scope, file: string | undefined): Failure {
  const place = file ? `in ${file}` : 'on this cluster';
  const remedy =
    'Leave the flag out to start from now, or use --since 10m or --from-oldest. Every watch saves its position.';
  return new Failure(
    'failed',
    `No position is saved for ${describeScope(scope)} ${place}, so there is nothing to resume.`,
    [remedy, mongoshHint(scope)].join('\n').trim(),
  );
}

/**
 * A token that is given wins, then the job's file: the same command line both starts a job and restarts it. A token
 * that `--output` has passed does not, since the events after it would be appended twice.
 */
export function chooseStart(scope: Scope, flags: WatchFlags, saved: SavedPosition | undefined): Start {
  const file = flags.checkpoint ?? flags.output;
  if (saved?.namespace !== undefined && saved.namespace !== followedBy(scope, flags)) {
    const problem = `${file} holds the position of a watch of ${saved.namespace || 'the whole cluster'}.`;
    throw new Failure('usage', problem, `Give ${followedBy(scope, flags) || describeScope(scope)} a file of its own.`);
  }
  const kind = flags['start-after'] ? 'startAfter' : 'resumeAfter';
  const resume = flags['start-after'] ?? flags['resume-after'];
  const isPassed = (token: Token) => flags.output !== undefined && saved !== undefined && saved.token >= token;
  if (resume && resume !== 'saved' && !isPassed(resume)) return { kind, token: resume };
  if (saved && file) return { kind, token: saved.token, source: `the position in ${file}` };
  if (saved && resume) return { kind, token: saved.token, source: 'the saved position' };
  if (resume) throw nothingSaved(scope, file);
  if (flags.since) return { kind: 'since', moment: flags.since };
  return { kind: flags['from-oldest'] ? 'oldest' : 'now' };
}

/** An end before the start would print nothing, which looks like an answer. */
export function checkEnd(start: Start, until: WatchFlags['until'], nowMs: number): void {
  if (until === undefined || until === 'now') return;
  const endSeconds = typeof until === 'string' ? secondsOf(until) : until.seconds;
  const startSeconds =
    start.kind === 'now' ? Math.floor(nowMs / 1000) : start.kind === 'since' ? start.moment.seconds : 0;
  if (endSeconds >= startSeconds) return;
  throw new Failure(
    'usage',
    `--until is ${formatTime(endSeconds)}, before the watch starts at ${formatTime(startSeconds)}.`,
    'Start earlier with --since or --from-oldest, or write +5m for five minutes from now.',
  );
}

/** A consumer's stream never starts before its stored position, and a job's file would miss what lies between. */
export function checkUnbroken(start: Start, position: Token, { consumer, checkpoint, output }: WatchFlags): void {
  const file = checkpoint ?? output;
  if (!consumer || !file || !('token' in start) || !isAfter(position, start.token)) return;
  const problem = `The consumer ${consumer} is ahead of ${file}, which would miss the events between.`;
  throw new Failure('failed', problem, 'Give this job a consumer of its own.');
}

export function describeStart(start: Start, { snapshot, consumer }: WatchFlags, position: Token): string {
  if (consumer && !('token' in start)) return `as the consumer ${consumer}, from ${formatTime(secondsOf(position))}`;
  switch (start.kind) {
    case 'now':
      return snapshot ? 'from a snapshot of its documents' : 'from now';
    case 'oldest':
      return 'from the oldest change that is kept';
    case 'since':
      return `since ${formatTime(start.moment.seconds)}`;
    case 'resumeAfter':
    case 'startAfter':
      return `after ${start.source ?? 'the token'} (${formatTime(secondsOf(start.token))})`;
  }
}
