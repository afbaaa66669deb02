import { type Collation, parseCollation } from '../base/bson/collation.js';
import { Doc } from '../base/bson/document.js';
import { isArray, type Value } from '../base/bson/value.js';
import { CommandError } from '../base/errors.js';
import { ITEMS_PER_STEP, type Sliced } from '../base/structures/sliced.js';
import { MATCHING_MODIFIERS } from './footprint.js';
import { prepareShape } from './geo/area.js';
import { LONG_LIST_VALUES_MIN, prepareList } from './match/long-lists.js';
import { prepareClauses } from './match/parse.js';

/** A shorter statement of a batch is compiled in its turn, in some tens of milliseconds at the worst. */
export const PREPARED_STATEMENT_BYTES_MIN = 256 * 1024;
/** Anything shorter is decoded within a millisecond. */
const SLICED_BYTES_MIN = 32 * 1024;
const LIST_OPERATORS = ['$each', '$in', '$nin'];
const LOGICAL_OPERATORS = ['$and', '$nor', '$or'];
const PREPARED_CLAUSES_MIN = 64;

/**
 * Does in slices the longest parts of compiling a large filter or pipeline: it decodes it, and prepares its long lists,
 * its clauses and its shapes. The compiler then finds them ready.
 *
 * @param collation The one that it will be compiled under.
 */
export function* prepareSpec(spec: Value, collation: Collation | undefined): Sliced {
  if (isArray(spec)) {
    for (const [at, element] of spec.entries()) {
      if (element instanceof Doc) yield* prepareSpec(element, collation);
      if ((at + 1) % ITEMS_PER_STEP === 0) yield;
    }
  } else if (spec instanceof Doc) {
    if (spec.byteLength >= SLICED_BYTES_MIN) yield* spec.decodeInSlices();
    for (const [at, [name, value]] of spec.fields.entries()) {
      if ((at + 1) % ITEMS_PER_STEP === 0) yield;
      if (typeof value !== 'object') continue;
      if (name === '$geometry' && value instanceof Doc) yield* prepareShape(value);
      else yield* prepareSpec(value, collation);
      if (isLongList(value) && LIST_OPERATORS.includes(name)) yield* prepareList(value, collation);
      if (isArray(value) && value.length >= PREPARED_CLAUSES_MIN && LOGICAL_OPERATORS.includes(name))
        yield* prepareClauses(value);
    }
  }
}

/** The same for the operators of an update. What it only stores is left alone. */
export function* prepareUpdate(update: Doc, collation: Collation | undefined): Sliced {
  for (const [name, operands] of update.fields) {
    if (!(operands instanceof Doc && MATCHING_MODIFIERS.includes(name))) continue;
    yield* prepareSpec(operands, collation);
    for (const [, operand] of name === '$pullAll' ? operands.fields : []) {
      if (isLongList(operand)) yield* prepareList(operand, collation);
    }
  }
}

const isLongList = (value: Value): value is readonly Value[] => isArray(value) && value.length >= LONG_LIST_VALUES_MIN;

/** One that is not valid is refused later, in the way of its command. */
export function collationToPrepareUnder(
  spec: Value | undefined,
  inherited: Collation | undefined,
): Collation | undefined {
  try {
    return spec instanceof Doc && !spec.isEmpty ? parseCollation(spec) : inherited;
  } catch (error) {
    if (error instanceof CommandError) return inherited;
    throw error;
  }
}
