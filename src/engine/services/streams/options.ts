import { Doc } from '../../base/bson/document.js';
import { FieldReader } from '../../base/bson/fields.js';
import type { Value } from '../../base/bson/value.js';
import { CommandError } from '../../base/errors.js';
import { type ClusterTime, fromTimestamp } from '../../base/time/cluster-time.js';
import { parseToken, type Token, TokenKind } from '../../storage/history/token.js';

export interface StreamOptions {
  readonly token: Token | undefined;
  readonly startAt: ClusterTime | undefined;
  readonly fullDocument: 'default' | 'updateLookup' | 'whenAvailable' | 'required';
  readonly fullDocumentBeforeChange: 'off' | 'whenAvailable' | 'required';
  readonly isClusterWide: boolean;
  readonly isExpanded: boolean;
}

/** Reads the argument of `$changeStream`. */
export function parseStreamOptions(argument: Value): StreamOptions {
  if (!(argument instanceof Doc)) throw new CommandError(6188500, '$changeStream must take a nested object');
  const fields = new FieldReader(argument, '$changeStream');
  const [resumeAfter, startAfter] = ['resumeAfter', 'startAfter'].map((name) => {
    const document = fields.document(name);
    return document && parseToken(document);
  });
  const startAt = fields.timestamp('startAtOperationTime');
  const options = {
    token: resumeAfter ?? startAfter,
    startAt: startAt && fromTimestamp(startAt),
    fullDocument: fields.choice('fullDocument', ['default', 'updateLookup', 'whenAvailable', 'required']) ?? 'default',
    fullDocumentBeforeChange: fields.choice('fullDocumentBeforeChange', ['off', 'whenAvailable', 'required']) ?? 'off',
    isClusterWide: fields.flag('allChangesForCluster') ?? false,
    isExpanded: fields.flag('showExpandedEvents') ?? false,
  } as const;
  fields.refuse('showSystemEvents', 'showMigrationEvents', 'showRawUpdateDescription');
  fields.finish();

  if (resumeAfter && startAfter) {
    throw new CommandError(50865, 'Do not specify both "resumeAfter" and "startAfter" in a $changeStream stage');
  }
  if (options.token && startAt) {
    throw new CommandError(40674, 'Only one type of resume option is allowed, but multiple were found');
  }
  if (resumeAfter?.kind === TokenKind.invalidate) {
    throw new CommandError(
      'InvalidResumeToken',
      "Attempting to resume a change stream using 'resumeAfter' is not allowed from an invalidate notification; use 'startAfter'",
    );
  }
  return options;
}
