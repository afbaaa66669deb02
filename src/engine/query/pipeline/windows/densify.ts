import { compareValues } from '../../../base/bson/compare.js';
import { Doc } from '../../../base/bson/document.js';
import { add, isNumeric, type Numeric, toNumber, wholeNumber } from '../../../base/bson/numbers.js';
import { DateTime, isArray, type Value } from '../../../base/bson/value.js';
import { CommandError } from '../../../base/errors.js';
import { detached } from '../../expression/bounds.js';
import { isNullish } from '../../expression/coerce.js';
import { getNested, parseFieldPath, withNested } from '../../expression/field-path.js';
import { expectArray, expectString, readNamed } from '../../expression/operands.js';
import { ValueMap } from '../../expression/value-map.js';
import { checkKeyCount } from '../../footprint.js';
import { batchesOf, flatMapping, HELD_DOCUMENT_BYTES, type StageCompiler, StageReservation } from '../batches.js';
import { sortBatches } from '../order.js';
import { shiftDate, unitNamed } from './bounds.js';
import { IDL_FAILURES } from './stage.js';

/** As in MongoDB, so that a small step over a wide range cannot run without end. */
const GENERATED_MAX = 500_000;

/** The values that one partition is to have: `next`, and one more at every step. */
interface Series {
  readonly template: Doc;
  next: Value;
}

function parseRange(spec: Value) {
  const range = readNamed(spec, '$densify', {
    ...IDL_FAILURES,
    required: { step: 40414, bounds: 40414 },
    optional: ['unit'],
  });
  const { step, bounds } = range;
  const unit = range.unit === undefined ? undefined : unitNamed(range.unit);
  if (!isNumeric(step) || !(toNumber(step) > 0)) {
    throw new CommandError(5733401, 'the step of $densify must be a number above 0');
  }
  if (unit && wholeNumber(step) === undefined) {
    throw new CommandError(6586400, 'a step with a unit must be a whole number');
  }
  const fits = (value: Value | undefined) => (unit ? value instanceof DateTime : isNumeric(value));
  if (isArray(bounds)) {
    if (bounds.length !== 2) throw new CommandError(5733403, 'the bounds of $densify must be two');
    if (compareValues(bounds[0], bounds[1]) > 0) throw new CommandError(5733402, 'the bounds of $densify must ascend');
    if (!bounds.every(fits)) {
      throw new CommandError(unit ? 5733409 : 5733410, 'bounds must be numbers, or dates with a unit');
    }
  } else if (bounds !== 'full' && bounds !== 'partition') {
    throw new CommandError(5946802, "the bounds of $densify must be 'full', 'partition' or an array");
  }
  function advance(series: Series): void {
    series.next = unit
      ? shiftDate(series.next as DateTime, unit, toNumber(step as Numeric))
      : add(series.next as Numeric, step as Numeric);
  }
  return { bounds, fits, advance };
}

export const compileDensify: StageCompiler = (argument, { env, sources, operation }) => {
  const spec = readNamed(argument, '$densify', {
    ...IDL_FAILURES,
    required: { field: 40414, range: 40414 },
    optional: ['partitionByFields'],
  });
  const field = expectString(spec.field, 'TypeMismatch', "the 'field' of $densify");
  const path = parseFieldPath(field);
  const partitionPaths = expectArray(spec.partitionByFields ?? [], 'TypeMismatch', "'partitionByFields'").map((name) =>
    parseFieldPath(expectString(name, 'TypeMismatch', "each of 'partitionByFields'")),
  );
  checkKeyCount(partitionPaths.length);
  const { bounds, fits, advance } = parseRange(spec.range);
  if (bounds === 'partition' && partitionPaths.length === 0) {
    throw new CommandError(5733408, "the bounds 'partition' need partitionByFields");
  }
  const sortedBy = [...(bounds === 'full' ? [] : partitionPaths.map((each) => each.join('.'))), field];
  const templateOf = (doc: Doc) =>
    partitionPaths.reduce(
      (template, each) =>
        getNested(doc, each) === undefined ? template : withNested(template, each, getNested(doc, each)),
      Doc.EMPTY,
    );

  return async function* (input) {
    const partitions = new ValueMap<Series>(env.collation);
    using holding = new StageReservation('$densify');
    const [start, end] = isArray(bounds) ? bounds : [];
    let least = start;
    let greatest: Value | undefined;
    let generated = 0;
    function seriesOf(template: Doc, first: Value): Series {
      return partitions.ensure(template, () => {
        holding.add(template.byteLength + HELD_DOCUMENT_BYTES);
        return { template, next: first };
      });
    }
    /** `slack` is 1 to include the limit itself. */
    function* fillBelow(series: Series, limit: Value, slack = 0): Generator<Doc> {
      for (; compareValues(series.next, limit) < slack; advance(series)) {
        if (++generated > GENERATED_MAX) {
          throw new CommandError(5897900, `$densify may generate at most ${GENERATED_MAX} documents`);
        }
        yield withNested(series.template, path, series.next);
      }
    }
    function* densify(doc: Doc): Generator<Doc> {
      const found = getNested(doc, path);
      if (!isNullish(found)) {
        const value = detached(found as Value);
        if (!fits(value)) {
          throw new CommandError(5733201, `${field} must hold numbers, or dates if the range has a unit`);
        }
        least ??= value;
        greatest = value;
        const series = seriesOf(templateOf(doc).detach(), bounds === 'partition' ? value : least);
        yield* fillBelow(series, end !== undefined && compareValues(end, value) < 0 ? end : value);
        if (compareValues(series.next, value) === 0) advance(series);
      }
      yield doc;
    }
    yield* flatMapping(densify, operation)(sortBatches(input, Doc.of(sortedBy.map((name) => [name, 1])), env, sources));

    if (least !== undefined && partitionPaths.length === 0) seriesOf(Doc.EMPTY, least);
    function* finish(): Generator<Doc> {
      for (const series of bounds === 'partition' ? [] : partitions.items) {
        yield* end === undefined ? fillBelow(series, greatest as Value, 1) : fillBelow(series, end);
      }
    }
    yield* flatMapping(finish, operation)(batchesOf([Doc.EMPTY]));
  };
};
