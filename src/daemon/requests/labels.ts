import { CODES, type CodeName } from '../../engine/base/errors.js';

const codes = (...names: CodeName[]) => new Set<number>(names.map((name) => CODES[name]));

/** The node or the network failed, and the same request may well succeed elsewhere. */
const RETRYABLE = codes(
  'HostUnreachable',
  'HostNotFound',
  'NetworkTimeout',
  'ShutdownInProgress',
  'ReadConcernMajorityNotAvailableYet',
  'PrimarySteppedDown',
  'ExceededTimeLimit',
  'SocketException',
  'NotWritablePrimary',
  'InterruptedAtShutdown',
  'InterruptedDueToReplStateChange',
  'NotPrimaryNoSecondaryOk',
  'NotPrimaryOrSecondary',
);
/** The transaction has certainly not committed, and running it again may succeed. */
const TRANSIENT = codes(
  'WriteConflict',
  'LockTimeout',
  'PreparedTransactionInProgress',
  'SnapshotTooOld',
  'SnapshotUnavailable',
  'NoSuchTransaction',
);
const RESUMABLE = codes(
  'StaleShardVersion',
  'StaleEpoch',
  'StaleConfig',
  'RetryChangeStream',
  'FailedToSatisfyReadPreference',
);
const NON_RESUMABLE = codes('ChangeStreamFatalError', 'ChangeStreamHistoryLost');

/** What a failed command was doing, as far as drivers' retry rules care. */
export type Activity = 'handshake' | 'retryableWrite' | 'statement' | 'transactionEnd' | 'stream' | 'other';

/** Drivers retry, resume or give up by these labels. */
export function labelsFor(code: number, activity: Activity): string[] | undefined {
  if (NON_RESUMABLE.has(code)) return ['NonResumableChangeStreamError'];
  const isRetryable = RETRYABLE.has(code);
  switch (activity) {
    // The command for which a driver was opening the connection has not been sent, so it can go to another node.
    case 'handshake':
    case 'retryableWrite':
      return isRetryable ? ['RetryableWriteError'] : undefined;
    case 'statement':
      return isRetryable || TRANSIENT.has(code) ? ['TransientTransactionError'] : undefined;
    case 'transactionEnd':
      if (isRetryable) return ['RetryableWriteError'];
      return TRANSIENT.has(code) ? ['TransientTransactionError'] : undefined;
    case 'stream':
      return isRetryable || RESUMABLE.has(code) ? ['ResumableChangeStreamError'] : undefined;
    case 'other':
      return undefined;
  }
}
