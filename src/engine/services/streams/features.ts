import { Doc } from '../../base/bson/document.js';
import { FieldReader } from '../../base/bson/fields.js';
import type { Value } from '../../base/bson/value.js';
import { CommandError } from '../../base/errors.js';
import type { Share } from '../../base/keys/share.js';
import { CONSUMER_NAME_BYTES_MAX, SHARES_MAX } from '../../base/limits.js';

/** What MongoDB's streams lack is asked for in a stage, because every driver passes stages through untouched. */
export const FEATURES_STAGE = '$tesela';

export interface StreamFeatures {
  readonly copies: boolean;
  readonly liveFilter: Doc | undefined;
  readonly marksCopyEnd: boolean;
  readonly marksTransactionEnds: boolean;
  readonly share: Share | undefined;
  readonly consumer: string | undefined;
}

/** Reads the argument of `$tesela`. */
export function parseFeatures(argument: Value): StreamFeatures {
  if (!(argument instanceof Doc)) throw new CommandError('TypeMismatch', `${FEATURES_STAGE} must take a nested object`);
  const fields = new FieldReader(argument, FEATURES_STAGE);
  const [partition, consumer] = [fields.document('partition'), fields.string('consumer')];
  const liveFilter = fields.document('live')?.detach();
  const features = {
    liveFilter,
    copies: fields.flag('snapshot') ?? liveFilter !== undefined,
    marksCopyEnd: fields.flag('snapshotEnd') ?? liveFilter !== undefined,
    marksTransactionEnds: fields.flag('transactionEnds') ?? false,
    share: partition && parseShare(partition),
    consumer: consumer === undefined ? undefined : parseConsumerName(consumer),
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
  return features;
}

/** The only share of one is the whole. */
function parseShare(partition: Doc): Share | undefined {
  const fields = new FieldReader(partition, `${FEATURES_STAGE}.partition`);
  const [index, of] = [fields.count('index') ?? fields.missing('index'), fields.count('of') ?? fields.missing('of')];
  fields.finish();
  if (index < of && of <= SHARES_MAX) return of > 1 ? { index, of } : undefined;
  throw new CommandError(
    'BadValue',
    `A partition's 'of' runs from 1 to ${SHARES_MAX} and its 'index' from 0 to one less, not index ${index} of ${of}`,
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
