import { Doc } from '../../../base/bson/document.js';
import { RowFilter } from '../../../execution/reads/row-filter.js';
import type { Environment } from '../../../query/environment.js';
import { operatorsIn } from '../../../query/match/condition.js';
import { parseFilter } from '../../../query/match/parse.js';
import { bodyOf, DOCUMENT_OPERATIONS, OPERATION_BITS, type StoredEvent } from '../../../storage/history/event.js';
import type { StreamOptions } from '../options.js';

/** The fields that a stream's options leave as they are stored, but for the exceptions below. */
const STORED_FIELDS = new Set(['documentKey', 'fullDocument', 'ns', 'operationType', 'updateDescription']);

/** A whole page is tested without a pause. */
const FILTER_BYTES_MAX = 512;

/**
 * A stream's leading filter as a test of events where they lie in history, so that nothing is made of one that fails
 * it. There is none unless the filter is quick, and would see the same in the stored event as in the delivered one.
 */
export function storedFilterOf(
  filter: Doc,
  { fullDocument, fullDocumentBeforeChange, isExpanded }: StreamOptions,
  environment: Environment,
): ((event: StoredEvent) => boolean) | undefined {
  // An event that lacks a required image is an error, whatever a filter on its fields would say.
  if (filter.isEmpty || fullDocument === 'required' || fullDocumentBeforeChange === 'required') return undefined;
  // A copy is measured, since the filter would keep its encoding, and with that a slab of the runtime's buffers.
  if (Doc.of(filter.fields).byteLength > FILTER_BYTES_MAX) return undefined;
  const fields = operatorsIn(parseFilter(filter)).map((each) => ('path' in each ? each.path[0] : undefined));
  if (!fields.every((field) => field !== undefined && STORED_FIELDS.has(field))) return undefined;
  const { matches, untimedBytes } = new RowFilter(filter, environment);
  if (untimedBytes === 0) return undefined;
  const changesUpdates =
    (fullDocument !== 'default' && fields.includes('fullDocument')) ||
    (isExpanded && fields.includes('updateDescription'));
  const tested = DOCUMENT_OPERATIONS & ~(changesUpdates ? OPERATION_BITS.update : 0);
  return (event) => (event.operation & tested) === 0 || matches(bodyOf(event));
}
