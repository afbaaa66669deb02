import { Doc } from '../../../base/bson/document.js';
import { int32At } from '../../../base/bson/layout.js';
import { RowFilter } from '../../../execution/reads/row-filter.js';
import type { Environment } from '../../../query/environment.js';
import { compileFilter, type Predicate } from '../../../query/match/compile.js';
import { operatorsIn } from '../../../query/match/condition.js';
import { parseFilter } from '../../../query/match/parse.js';
import {
  EVENT_HEADER_BYTES,
  OPERATION_BITS,
  operationAt,
  WHOLE_WRITES,
  writtenDocumentAt,
} from '../../../storage/history/events/event.js';
import type { StoredFilter } from '../../../storage/history/events/selection.js';
import type { StreamOptions } from '../options.js';
import { documentFilterOf } from './document-filter.js';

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
): StoredFilter | undefined {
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
  const untested = changesUpdates ? OPERATION_BITS.update : 0;
  const isOnDocument = fields.every((field) => field === 'fullDocument');
  const documentMatches = isOnDocument && exactDocumentFilterOf(filter, fields.length, environment);
  return (bytes, start) => {
    const operation = operationAt(bytes, start);
    // A long event is left to the pipeline, which looks at the clock after each.
    if (operation & untested || int32At(bytes, start + EVENT_HEADER_BYTES) > untimedBytes) return true;
    if (documentMatches && operation & WHOLE_WRITES) return documentMatches(writtenDocumentAt(bytes, start));
    return matches(Doc.read(bytes, start + EVENT_HEADER_BYTES));
  };
}

/** The filter as one on the written document, which spares the walk to it, unless some of its tests would be lost. */
function exactDocumentFilterOf(filter: Doc, testCount: number, environment: Environment): Predicate | undefined {
  const onDocument = documentFilterOf(filter);
  return operatorsIn(parseFilter(onDocument)).length === testCount ? compileFilter(onDocument, environment) : undefined;
}
