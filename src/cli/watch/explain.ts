import { unreachable } from '../client/connection.js';
import { TOKEN_HINT } from '../events/token.js';
import { Failure, isUnavailable, SERVER_CODE, serverCodeOf } from '../failure.js';
import { describeScope, namespaceOf, type Scope } from '../input/namespace.js';
import type { WatchFlags } from './flags.js';
import { imagesRecipe } from './request.js';

/** The command line that continues from the position that this watch saves. */
export function resumeCommand(scope: Scope, flags: WatchFlags, flag: string): string {
  const { checkpoint, output, consumer, partition, snapshot } = flags;
  const kept = [
    snapshot && '--snapshot',
    partition && `--partition ${partition.index}/${partition.of}`,
    consumer && `--consumer ${consumer}`,
    checkpoint && `--checkpoint ${checkpoint}`,
    output && `--output ${output}`,
  ];
  return `\`${['tesela watch', namespaceOf(scope), ...kept, flag].filter(Boolean).join(' ')}\``;
}

function startAfresh({ checkpoint, output, consumer }: WatchFlags): string {
  if (consumer && !checkpoint && !output) return `Run \`tesela consumer drop ${consumer}\`, then start`;
  if (output) return `Move ${output} away, then start`;
  return checkpoint ? `Delete ${checkpoint}, then start` : 'Start';
}

export const invalidated = (scope: Scope, flags: WatchFlags): Failure =>
  new Failure(
    'invalidated',
    `The stream was invalidated: ${describeScope(scope)} was dropped or renamed.`,
    `To follow whatever takes that name next, run ${resumeCommand(scope, flags, '--start-after')}.`,
  );

/** Adds what a user of this command can do about a node's refusal. */
export function explain(error: Error, scope: Scope, flags: WatchFlags): Error {
  if (error instanceof Failure) return error;
  if (isUnavailable(error)) return unreachable(flags.uri, error);
  switch (serverCodeOf(error)) {
    case SERVER_CODE.ChangeStreamHistoryLost:
      return new Failure(
        'historyLost',
        error.message,
        `Those changes are gone. ${startAfresh(flags)} anew with --snapshot, or from what is left with --from-oldest, and keep more with \`tesela config set history-retention\`.`,
      );
    case SERVER_CODE.InvalidResumeToken:
      return new Failure('invalidated', error.message, 'Use --start-after to continue past the drop or rename.');
    case SERVER_CODE.ConsumerOvertaken:
      return new Failure(
        'failed',
        `Another reader has taken over the consumer ${flags.consumer}.`,
        'Give each job a consumer of its own. With no file and no token, a watch goes on from where that reader is.',
      );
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
    case SERVER_CODE.NoMatchingDocument:
      return new Failure(
        'failed',
        error.message,
        `That image has expired, or was never kept. Go on without it with --full-document updateLookup --before whenAvailable.\nTo keep images: ${imagesRecipe(scope)}`,
      );
    default:
      return error;
  }
}
