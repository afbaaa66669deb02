import { type Collation, parseCollation } from '../base/bson/collation.js';
import { Doc } from '../base/bson/document.js';
import { isArray, type Value } from '../base/bson/value.js';
import { CommandError } from '../base/errors.js';
import { ITEMS_PER_STEP, type Sliced } from '../base/structures/sliced.js';
import { prepareShape } from './geo/area.js';
import { LONG_LIST_VALUES_MIN, prepareList } from './match/long-lists.js';

/** A shorter statement of a batch is compiled in its turn, in some tens of milliseconds at the worst. */
export const PREPARED_STATEMENT_BYTES_MIN = 256 * 1024;
/** Anything shorter is decoded within a millisecond. */
const SLICED_BYTES_MIN = 32 * 1024;

/**
 * Does in slices the longest parts of compiling a large filter or pipeline: it decodes it, and prepares its long lists
 * and its shapes. The compiler then finds them ready.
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
      const isList = (name === '$in' || name === '$nin') && isArray(value) && value.length >= LONG_LIST_VALUES_MIN;
      if (isList) yield* prepareList(value, collation);
    }
  }
}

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
