import { Doc } from '../../../base/bson/document.js';
import { CommandError } from '../../../base/errors.js';
import type { LocalCore } from '../../../cluster/core.js';
import { withEffort } from '../../../query/effort.js';
import type { Environment } from '../../../query/environment.js';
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
  const errInfo = Doc.from({ failingDocumentId: after.get('_id'), details: detailsOf(filter, after, environment) });
  throw new CommandError('DocumentValidationFailure', 'Document failed validation', { errInfo });
}

/**
 * Undefined if they are too much. A test stops at the first rule that fails, but its details go through every rule.
 * They also repeat values, so details that are small in memory may be too large even to encode.
 */
function detailsOf(filter: Doc, doc: Doc, environment: Environment): Doc | undefined {
  try {
    const details = withEffort('clock', doc.byteLength, () => describeMismatch(filter, doc, environment));
    return details.byteLength <= DETAILS_BYTES_MAX ? details : undefined;
  } catch (error) {
    if (error instanceof CommandError) return undefined;
    throw error;
  }
}
