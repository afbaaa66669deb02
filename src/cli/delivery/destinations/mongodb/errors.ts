import { MongoError } from 'mongodb';
import { Failure, isUnavailable, SERVER_CODE, serverCodeOf } from '../../../failure.js';
import { Outage, Rejection } from '../../destination.js';
import { Refused } from './documents.js';

/** The codes with which a server refuses what it was sent, and would refuse it again. Any other may pass with time. */
const REFUSALS: ReadonlySet<number> = new Set([
  SERVER_CODE.BadValue,
  SERVER_CODE.FailedToParse,
  SERVER_CODE.TypeMismatch,
  SERVER_CODE.Overflow,
  SERVER_CODE.IllegalOperation,
  SERVER_CODE.InvalidBSON,
  SERVER_CODE.NamespaceExists,
  SERVER_CODE.DollarPrefixedFieldName,
  SERVER_CODE.InvalidIdField,
  SERVER_CODE.ImmutableField,
  SERVER_CODE.CannotCreateIndex,
  SERVER_CODE.InvalidOptions,
  SERVER_CODE.InvalidNamespace,
  SERVER_CODE.IndexOptionsConflict,
  SERVER_CODE.IndexKeySpecsConflict,
  SERVER_CODE.CommandNotSupported,
  SERVER_CODE.DocumentValidationFailure,
  SERVER_CODE.CommandNotSupportedOnView,
  SERVER_CODE.CannotIndexParallelArrays,
  SERVER_CODE.InvalidIndexSpecificationOption,
  SERVER_CODE.TransactionTooLarge,
  SERVER_CODE.CannotConvertIndexToUnique,
  SERVER_CODE.BSONObjectTooLarge,
  SERVER_CODE.DuplicateKey,
  SERVER_CODE.DatabaseDifferCase,
  SERVER_CODE.CannotExtractGeoKeys,
  SERVER_CODE.IDLUnknownField,
  SERVER_CODE.TransactionTooLargeForCache,
  SERVER_CODE.HashedIndexOnArray,
  SERVER_CODE.UnsupportedTextLanguage,
]);

/** Tells the delivery loop whether to wait, to look for the event at fault, or to stop. */
export function classify(error: unknown, destination: string): unknown {
  if (isUnavailable(error)) return new Outage((error as Error).message);
  if (!(error instanceof MongoError || error instanceof Refused)) return error;
  const code = error instanceof Refused ? error.code : (serverCodeOf(error) ?? 0);
  if (code === SERVER_CODE.Unauthorized || code === SERVER_CODE.AuthenticationFailed) {
    return new Failure('unauthorized', `${destination} refuses: ${error.message}`);
  }
  return REFUSALS.has(code) ? new Rejection(error.message, true) : new Outage(error.message);
}
