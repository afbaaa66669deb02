import type { ConsumerInfo } from '../admin/consumers.js';
import { clusterTimeOf } from '../events/cluster-time.js';
import type { Moment } from '../events/moment.js';
import { secondsOf, type Token } from '../events/token.js';
import { copiedAt, isAfter, readSince, withReader } from '../events/token-parts.js';
import { Failure } from '../failure.js';
import { shellWord } from '../help/hints.js';
import { describeScope, mongoshHint } from '../input/namespace.js';
import { formatTime } from '../units.js';
import type { WatchFlags } from './flags.js';
import { isDelivering, isToDatabase, type Job } from './job.js';
import type { Saved } from './positions/saved.js';

export type Start =
  | { kind: 'now' }
  | { kind: 'oldest' }
  | { kind: 'since'; moment: Moment }
  /** Wherever the consumer is when its stream opens, which was at this token a moment ago. */
  | { kind: 'consumer'; token: Token }
  | { kind: 'resumeAfter' | 'startAfter'; token: Token; saved?: Saved };

/**
 * A saved position wins over the flags, so the same command line both starts a job and restarts it. Only a token wins
 * over it: a later one, or with `--checkpoint` any.
 */
export function chooseStart(job: Job, found: Saved | undefined, consumer: ConsumerInfo | undefined): Start {
  const { flags } = job;
  const saved = found && consumer ? unlessOverruled(found, consumer, flags) : found;
  const kind = flags['start-after'] ? 'startAfter' : 'resumeAfter';
  const resume = flags['start-after'] ?? flags['resume-after'];
  // The token that a consumer was created with is used only once. Using it at each restart would undo a seek.
  const given = resume === 'saved' || (!found && consumer?.began === job.line.began) ? undefined : resume;
  if (saved && !(given && (flags.checkpoint || isAfter(given, saved.token))))
    return { kind, token: saved.token, saved };
  if (consumer && !found) checkStartIsUsed(job, given, consumer);
  if (given && (saved || !found)) return { kind, token: given };
  if (consumer) return { kind: 'consumer', token: consumer.token };
  if (resume) throw nothingSaved(job);
  if (flags.since) return { kind: 'since', moment: flags.since };
  return { kind: flags['from-oldest'] ? 'oldest' : 'now' };
}

/** `consumer seek` overrules a position that was saved before it, unless that would repeat events in an --output file. */
function unlessOverruled(saved: Saved, { soughtAt, token }: ConsumerInfo, { output }: WatchFlags): Saved | undefined {
  if (!soughtAt || readSince(saved.token) > clusterTimeOf(soughtAt)) return saved;
  return output && isAfter(saved.token, token) ? { ...saved, token: withReader(saved.token, undefined) } : undefined;
}

/** An existing consumer goes on from its position, so a start that it was not made with would be ignored. */
function checkStartIsUsed({ flags, line }: Job, given: Token | undefined, { name, token, began }: ConsumerInfo): void {
  if (line.began === '' || line.began === began || began === null) return;
  if (given ? !isAfter(token, given) : flags.snapshot && copiedAt(token) !== undefined) return;
  const flag = given ? 'that earlier token' : flags.snapshot ? '--snapshot' : flags.since ? '--since' : '--from-oldest';
  const time = flags.since && formatTime(flags.since.seconds);
  const remedy =
    (given ?? time)
      ? `To move it, run \`tesela consumer seek ${shellWord(name)} --to ${given ?? time}\` first.`
      : `To start it again, run \`tesela consumer drop ${shellWord(name)}\`, and then this command again.`;
  throw new Failure(
    'usage',
    `The consumer ${name} exists and goes on from ${formatTime(secondsOf(token))}, so ${flag} would be ignored.`,
    `To go on from there, run ${line.withoutStart()}.\n${remedy}`,
  );
}

function nothingSaved({ scope, flags, line }: Job): Failure {
  const file = flags.checkpoint ?? flags.output;
  const keeper = file ?? (isToDatabase(flags) ? 'the destination' : undefined);
  const place = keeper ? `in ${keeper}` : flags.consumer ? `as the consumer ${flags.consumer}` : 'on this cluster';
  const remedy = `To start at the oldest change that is kept, run ${line.startingWith({ flag: 'from-oldest' })}.`;
  return new Failure(
    'failed',
    `No position is saved for ${describeScope(scope)} ${place}, so there is nothing to resume.`,
    [remedy, mongoshHint(scope)].join('\n').trim(),
  );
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

/**
 * A consumer's stream never starts before its stored position, and a file or a database would miss what lies between.
 * A command or a webhook has had those events, from the copy that was active.
 */
export function checkUnbroken(start: Start, position: Token, flags: WatchFlags): void {
  const saved = 'saved' in start ? start.saved : undefined;
  if (!flags.consumer || !saved || (isDelivering(flags) && !isToDatabase(flags))) return;
  if (!isAfter(position, saved.token)) return;
  const problem = `The consumer ${flags.consumer} is ahead of ${saved.source}, which would miss the events between.`;
  throw new Failure('failed', problem, 'Give this job a consumer of its own.');
}

export function describeStart(start: Start, { snapshot, consumer, live }: WatchFlags, position: Token): string {
  const time = formatTime(secondsOf(position));
  if (start.kind === 'resumeAfter' || start.kind === 'startAfter') {
    return `after ${start.saved?.source ?? 'the token'} (${time})`;
  }
  if (consumer) return `as the consumer ${consumer}, from ${time}`;
  if (start.kind === 'since') return `since ${formatTime(start.moment.seconds)}`;
  if (start.kind === 'oldest') return 'from the oldest change that is kept';
  if (live) return 'as a live query';
  return snapshot ? 'from a snapshot of its documents' : 'from now';
}
