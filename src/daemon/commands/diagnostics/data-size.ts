import { compareValues } from '../../../engine/base/bson/compare.js';
import { Doc } from '../../../engine/base/bson/document.js';
import type { FieldReader } from '../../../engine/base/bson/fields.js';
import { integer, type Value } from '../../../engine/base/bson/value.js';
import { CommandError, unsupported } from '../../../engine/base/errors.js';
import { notAView } from '../../../engine/execution/schema/change.js';
import { onFullNamespace } from '../../access/privileges.js';
import { openQueries } from '../../requests/reading.js';
import type { WireCommand } from '../../requests/request.js';

/** The filter for the documents from `min` up to `max`. Unlike `$gte`, these bounds span types, as an index does. */
function readBounds(fields: FieldReader): Doc {
  const [min = Doc.EMPTY, max = Doc.EMPTY] = [fields.document('min'), fields.document('max')];
  const keyPattern = fields.document('keyPattern') ?? min;
  if (min.isEmpty !== max.isEmpty) throw new CommandError('BadValue', 'dataSize takes both min and max, or neither');
  if (min.isEmpty) return Doc.EMPTY;
  const paths = keyPattern.fields.map(([path]) => path);
  if (keyPattern.fields.some(([, direction]) => direction === 'hashed')) throw unsupported('dataSize by a hashed key');
  if (
    [min, max].some(
      (bound) =>
        compareValues(
          bound.fields.map(([path]) => path),
          paths,
        ) !== 0,
    )
  ) {
    throw new CommandError('BadValue', 'min and max must have the fields of keyPattern');
  }
  const tuple = (values: readonly Value[]) => (values.length === 1 ? (values[0] as Value) : values);
  const key = tuple(paths.map((path) => (path === '_id' ? '$_id' : Doc.from({ $ifNull: [`$${path}`, null] }))));
  const literal = (bound: Doc) => Doc.from({ $literal: tuple(bound.fields.map(([, value]) => value)) });
  const conditions = [Doc.from({ $gte: [key, literal(min)] }), Doc.from({ $lt: [key, literal(max)] })];
  return Doc.from({ $expr: Doc.from({ $and: conditions }) });
}

export const dataSize: WireCommand = {
  privileges: onFullNamespace('find'),
  async run(request) {
    const { fields, fullNamespace, core, operation } = request;
    const filter = readBounds(fields);
    const estimate = fields.flag('estimate') ?? false;
    const bytesMax = fields.count('maxSize') || Number.POSITIVE_INFINITY;
    const documentsMax = fields.count('maxObjects') || Number.POSITIVE_INFINITY;
    fields.finish();
    const queries = await openQueries(request);
    const collection = notAView(core.state.catalog.get(fullNamespace));
    const isOver = ({ documents, bytes }: Size) => bytes > bytesMax || documents > documentsMax;
    const whole = collection ? core.state.ranges.totals(collection.space) : { documents: 0, bytes: 0 };
    const size =
      filter.isEmpty && !isOver(whole) ? whole : await measure(queries.find(fullNamespace, { filter }), isOver);
    return {
      size: integer(size.bytes),
      numObjects: integer(size.documents),
      millis: integer(Math.round(core.clock.monotonicMs() - operation.startedMs)),
      estimate,
      maxReached: isOver(size) || undefined,
    };
  },
};

interface Size {
  documents: number;
  bytes: number;
}

/** Stops at the first document that takes it over a limit. */
async function measure(batches: AsyncIterable<readonly Doc[]>, isOver: (size: Size) => boolean): Promise<Size> {
  const size = { documents: 0, bytes: 0 };
  for await (const batch of batches) {
    for (const { byteLength } of batch) {
      size.documents++;
      size.bytes += byteLength;
      if (isOver(size)) return size;
    }
  }
  return size;
}
