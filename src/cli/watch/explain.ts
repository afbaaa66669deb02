import { unreachable } from '../client/connection.js';
import { Displaced } from '../delivery/destination.js';
import { TOKEN_HINT } from '../events/token.js';
import { Failure, isUnavailable, SERVER_CODE, serverCodeOf } from '../failure.js';
import { shellWord } from '../help/hints.js';
import { describeScope } from '../input/namespace.js';
import { isToDatabase, type Job } from './job.js';
import { IMAGES_HINT } from './request.js';

export const invalidated = ({ scope, line }: Job): Failure =>
  new Failure(
    'invalidated',
    `The stream was invalidated: ${describeScope(scope)} was dropped or renamed.`,
    `To follow whatever takes that name next, run ${line.startingWith({ flag: 'start-after' })}.`,
  );

export const overtaken = ({ flags }: Job): Displaced =>
  new Displaced(
    `Another reader has taken over the consumer ${flags.consumer}, or it has been moved.`,
    'Give each job a consumer of its own. To continue from where this consumer is now, run the watch without a token, --checkpoint or --output.',
  );

/** How to give up a position from which the stream cannot go on. */
function startAfresh({ flags, line }: Job, defaultPath: string | undefined): string {
  const { checkpoint, output, consumer } = flags;
  const file = checkpoint ?? (consumer ? undefined : defaultPath);
  const steps = [
    consumer && `run \`tesela consumer drop ${shellWord(consumer)}\``,
    output ? `run \`mv ${shellWord(output)} ${shellWord(`${output}.old`)}\`` : file && `run \`rm ${shellWord(file)}\``,
    isToDatabase(flags) && 'delete the copy and its stored position from the destination',
    `run ${line.startingWith({ flag: 'snapshot' })}`,
  ];
  return `To start again from a snapshot of the documents, ${steps.filter(Boolean).join(', then ')}.`;
}

/**
 * Adds what a user of this command can do about a node's refusal.
 *
 * @param defaultPath The file that the watch continues from without being asked to, if it has one.
 */
export function explain(error: Error, job: Job, defaultPath?: string): Error {
  const { flags, line } = job;
  if (error instanceof Failure) return error;
  if (isUnavailable(error)) return unreachable(flags.uri, error);
  switch (serverCodeOf(error)) {
    case SERVER_CODE.ChangeStreamHistoryLost:
      return new Failure(
        'historyLost',
        error.message,
        `Those changes are gone. ${startAfresh(job, defaultPath)}\n` +
          'To keep more from now on, raise the retention, as in `tesela config set history-retention 7d`.',
      );
    case SERVER_CODE.ChangeStreamFatalError: {
      if (/modified by the pipeline/.test(error.message)) return error;
      const seek = `\`tesela consumer seek ${shellWord(flags.consumer ?? '')} --to stored\``;
      const acceptance = /are now undone/.test(error.message) ? `\nTo go on from its position, run ${seek}.` : '';
      return new Failure('failed', error.message, startAfresh(job, defaultPath) + acceptance);
    }
    case SERVER_CODE.InvalidResumeToken: {
      const token = flags['resume-after'] === 'saved' ? undefined : flags['resume-after'];
      const command = line.startingWith({ flag: 'start-after', value: token });
      return new Failure('invalidated', error.message, `To continue past the drop or rename, run ${command}.`);
    }
    case SERVER_CODE.ConsumerOvertaken:
      return overtaken(job);
    case SERVER_CODE.NoSuchKey:
      return new Failure(
        'failed',
        error.message,
        'Go on from this position under another name, or without --consumer.',
      );
    // Only the node can judge a token, a filter or a pipeline in full.
    case SERVER_CODE.BadValue:
    case SERVER_CODE.FailedToParse:
    case SERVER_CODE.IllegalOperation:
    case SERVER_CODE.InvalidNamespace:
    case SERVER_CODE.InvalidOptions:
    case SERVER_CODE.InvalidPipelineOperator:
    case SERVER_CODE.UnknownPipelineStage:
      return new Failure('usage', error.message, /resume token/i.test(error.message) ? TOKEN_HINT : undefined);
    case SERVER_CODE.NoMatchingDocument: {
      if (flags.live) return new Failure('failed', error.message, startAfresh(job, defaultPath));
      const before = flags.before ? [{ flag: 'before', value: 'whenAvailable' }] : [];
      const command = line.adding({ flag: 'full-document', value: 'updateLookup' }, ...before);
      const hint = `That image has expired, or was never kept. To do without images, run ${command}.\n${IMAGES_HINT}`;
      return new Failure('failed', error.message, hint);
    }
    default:
      return error;
  }
}
