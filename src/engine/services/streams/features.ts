import { Doc } from '../../base/bson/document.js';
import { FieldReader } from '../../base/bson/fields.js';
import type { Value } from '../../base/bson/value.js';
import { CommandError } from '../../base/errors.js';
import type { Partition } from '../../base/keys/partition.js';
import { CONSUMER_NAME_BYTES_MAX, PARTITIONS_MAX } from '../../base/limits.js';

/** What MongoDB's streams lack is asked for in a stage, because every driver passes stages through untouched. */
export const FEATURES_STAGE = '$tesela';

/** Holds a word and a token. */
const BEGAN_LENGTH_MAX = 100;

export interface StreamFeatures {
  readonly copies: boolean;
  readonly liveFilter: Doc | undefined;
  readonly marksCopyEnd: boolean;
  readonly marksTransactionEnds: boolean;
  readonly addsEventIds: boolean;
  readonly addsOrigins: boolean;
  readonly partition: Partition | undefined;
  readonly consumer: string | undefined;
  /** Whether the consumer has one reader at a time. */
  readonly isExclusive: boolean;
  /** Stored with a new consumer, so that a client can tell whether it is asking for the same start again. */
  readonly began: string;
}

/** Reads the argument of `$tesela`. */
export function parseFeatures(argument: Value): StreamFeatures {
  if (!(argument instanceof Doc)) throw new CommandError('TypeMismatch', `${FEATURES_STAGE} must take a nested object`);
  const fields = new FieldReader(argument, FEATURES_STAGE);
  const [partition, consumer] = [fields.document('partition'), fields.string('consumer')];
  const liveFilter = fields.document('live')?.detach();
  const copies = fields.flag('snapshot') ?? liveFilter !== undefined;
  const features = {
    liveFilter,
    copies,
    marksCopyEnd: fields.flag('snapshotEnd') ?? liveFilter !== undefined,
    marksTransactionEnds: fields.flag('transactionEnds') ?? false,
    addsEventIds: fields.flag('eventIds') ?? consumer !== undefined,
    addsOrigins: fields.flag('origin') ?? false,
    partition: partition && parsePartition(partition),
    consumer: consumer === undefined ? undefined : parseConsumerName(consumer),
    isExclusive: fields.flag('exclusive') ?? false,
    began: (fields.string('began') ?? (copies ? 'snapshot' : '')).slice(0, BEGAN_LENGTH_MAX),
  };
  fields.finish();
  if (liveFilter && !features.copies) {
    throw new CommandError(
      'InvalidOptions',
      `${FEATURES_STAGE}.live begins with a snapshot, which cannot be turned off`,
    );
  }
  if (features.marksCopyEnd && !features.copies) {
    throw new CommandError('InvalidOptions', `${FEATURES_STAGE}.snapshotEnd needs snapshot: true`);
  }
  if (features.isExclusive && consumer === undefined) {
    throw new CommandError('InvalidOptions', `${FEATURES_STAGE}.exclusive needs a consumer`);
  }
  return features;
}

/** The only partition of one is the whole. */
function parsePartition(partition: Doc): Partition | undefined {
  const fields = new FieldReader(partition, `${FEATURES_STAGE}.partition`);
  const [index, of] = [fields.count('index') ?? fields.missing('index'), fields.count('of') ?? fields.missing('of')];
  fields.finish();
  if (index < of && of <= PARTITIONS_MAX) return of > 1 ? { index, of } : undefined;
  throw new CommandError(
    'BadValue',
    `A partition's 'of' runs from 1 to ${PARTITIONS_MAX} and its 'index' from 0 to one less, not index ${index} of ${of}`,
  );
}

export function parseConsumerName(name: Value | undefined): string {
  if (typeof name !== 'string') throw new CommandError('TypeMismatch', "A consumer's name must be a string");
  if (name && name === name.trim() && !/\p{Cc}/u.test(name) && Buffer.byteLength(name) <= CONSUMER_NAME_BYTES_MAX) {
    return name;
  }
  throw new CommandError(
    'BadValue',
    `A consumer's name has 1 to ${CONSUMER_NAME_BYTES_MAX} bytes, no control character and no space at either end, ` +
      `unlike ${JSON.stringify(name)}`,
  );
}
