import { MongoError } from 'mongodb';
import { Failure, isUnavailable, SERVER_CODE, serverCodeOf } from '../../../failure.js';
import { Outage, Rejection } from '../../destination.js';
import { Refused } from './documents.js';

/** The codes with which a server refuses what it was sent, and would refuse it again. Any other may pass with time. */
const REFUSALS: ReadonlySet<number> = new Set(
  Object.values({
    BadValue: 2,
    FailedToParse: 9,
    TypeMismatch: 14,
    Overflow: 15,
    IllegalOperation: 20,
    InvalidBSON: 22,
    NamespaceExists: 48,
    DollarPrefixedFieldName: 52,
    InvalidIdField: 53,
    ImmutableField: 66,
    CannotCreateIndex: 67,
    InvalidOptions: 72,
    InvalidNamespace: 73,
    IndexOptionsConflict: 85,
    IndexKeySpecsConflict: 86,
    CommandNotSupported: 115,
    DocumentValidationFailure: 121,
    CommandNotSupportedOnView: 166,
    CannotIndexParallelArrays: 171,
    InvalidIndexSpecificationOption: 197,
    TransactionTooLarge: 257,
    CannotConvertIndexToUnique: 359,
    TransactionTooLargeForCache: 388,
    BSONObjectTooLarge: 10334,
    DuplicateKey: 11000,
    DatabaseDifferCase: 13297,
    CannotExtractGeoKeys: 16755,
    HashedIndexOnArray: 16766,
    UnsupportedTextLanguage: 17262,
    UnknownField: 40415,
  }),
);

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
