import { Errors } from '@oclif/core';
import { CODES } from '../engine/base/errors.js';

/** Scripts act on these, so they are public API. */
export const EXIT = {
  failed: 1,
  usage: 2,
  unreachable: 3,
  historyLost: 4,
  invalidated: 5,
  unauthorized: 6,
  incomplete: 7,
  interrupted: 130,
} as const;

export type ExitReason = keyof typeof EXIT;

/** A server's error codes, and a few more that only MongoDB gives, or that have no name there. */
export const SERVER_CODE = {
  ...CODES,
  TransactionTooLargeForCache: 388,
  CannotExtractGeoKeys: 16755,
  HashedIndexOnArray: 16766,
  UnsupportedTextLanguage: 17262,
  UnknownPipelineStage: 40324,
  RoleExists: 51002,
} as const;

/** The codes on which drivers retry: the node is stopping, or has lost its cluster. */
const UNAVAILABLE_CODES = new Set([6, 7, 89, 91, 134, 189, 262, 9001, 10107, 11600, 11602, 13435, 13436]);

export const isUnavailableCode = (code: number): boolean => UNAVAILABLE_CODES.has(code);

/** The driver is slow to load and `start` never needs it, so its errors are known by name. */
const UNAVAILABLE_NAMES =
  /^(Mongo(Network|NetworkTimeout|ServerSelection|OperationTimeout)|(Mongo)?PoolCleared\w*)Error$/;

/** What oclif puts around the message of a flag's parser. */
const FLAG_WRAPPING = /^Parsing (\S+) \n\t(.*)\nSee more help with --help$/s;

/** Of two flags that exclude each other, oclif prints one's parsed value, which may be an object or a secret. */
const EXCLUDED_VALUE = /(--[\w-]+)=.*(?= cannot also be provided)/g;

/** An expected way for a command to end badly: what failed, on which value, and what to try. */
export class Failure extends Error {
  constructor(
    readonly reason: ExitReason,
    message: string,
    readonly hint?: string,
  ) {
    super(message);
  }
}

/** The code with which a node refused a command, if that is what this error is. */
export function serverCodeOf(error: unknown): number | undefined {
  const isRefusal = error instanceof Error && /^Mongo(Server|WriteConcern)Error$/.test(error.name) && 'code' in error;
  return isRefusal ? Number(error.code) : undefined;
}

/** Whether another node, or the same one later, may well succeed. */
export function isUnavailable(error: unknown): boolean {
  if (error instanceof Failure) return error.reason === 'unreachable';
  if (!(error instanceof Error)) return false;
  return UNAVAILABLE_NAMES.test(error.name) || isUnavailableCode(serverCodeOf(error) ?? 0);
}

/** The one place where errors become exit codes. */
export function toFailure(error: Error): Failure {
  if (error instanceof Failure) {
    return new Failure(error.reason, error.message.replace(FLAG_WRAPPING, '$1: $2'), error.hint);
  }
  if (error instanceof Errors.CLIError) {
    return new Failure(
      error.oclif.exit === EXIT.usage ? 'usage' : 'failed',
      error.message.replace(EXCLUDED_VALUE, '$1'),
      error.suggestions?.join('\n'),
    );
  }
  if (isUnavailable(error)) {
    return new Failure(
      'unreachable',
      `The cluster did not answer: ${error.message}`,
      'Check its nodes with `tesela status`. A change that was under way may still have been made.',
    );
  }
  switch (serverCodeOf(error)) {
    case SERVER_CODE.Unauthorized:
      return new Failure(
        'unauthorized',
        error.message,
        error.message.endsWith('requires authentication') ? 'Log in with --user.' : undefined,
      );
    case SERVER_CODE.AuthenticationFailed:
      return new Failure(
        'unauthorized',
        error.message,
        'Check the name and the password. For a user of another database than admin, add ?authSource= to the URI.',
      );
    case SERVER_CODE.ChangeStreamHistoryLost:
      return new Failure('historyLost', error.message);
    case SERVER_CODE.CommandNotFound:
      return new Failure('failed', error.message, 'Check that --uri names a Tesela node.');
    default:
      return new Failure('failed', error.message);
  }
}
