import { Doc } from '../../../base/bson/document.js';
import { CommandError } from '../../../base/errors.js';
import type { LocalCore } from '../../../cluster/core.js';
import { describeMismatch } from '../../../query/match/mismatch.js';
import type { Collection } from '../../../storage/state/collection.js';
import { setTime } from '../../reads/environment.js';

/** Longer details are left out, so that the error fits a reply and a session's record. */
const DETAILS_BYTES_MAX = 1024 * 1024;

/** Holds a new or changed document to its collection's validator. */
export function validate(collection: Collection, before: Doc | undefined, after: Doc, core: LocalCore): void {
  const { validator, options, namespace } = collection;
  if (!validator) return;
  const { filter, environment, accepts } = validator;
  setTime(environment.variables, core);
  const level = options.get('validationLevel');
  if (level === 'off' || accepts(after) || (level === 'moderate' && before && !accepts(before))) return;
  if (options.get('validationAction') === 'warn') {
    core.log.warn({ namespace }, 'a document failed validation');
    return;
  }
  const details = describeMismatch(filter, after, environment);
  const errInfo = Doc.from({ failingDocumentId: after.get('_id'), details: isShort(details) ? details : undefined });
  throw new CommandError('DocumentValidationFailure', 'Document failed validation', { errInfo });
}

/** Details repeat values, so one that is small in memory may be too large even to encode. */
function isShort(details: Doc): boolean {
  try {
    return details.byteLength <= DETAILS_BYTES_MAX;
  } catch (error) {
    if (error instanceof CommandError) return false;
    throw error;
  }
}
