import { createHash } from 'node:crypto';
import { Doc } from '../../../base/bson/document.js';
import { Double, isArray, type Value } from '../../../base/bson/value.js';
import { CommandError } from '../../../base/errors.js';
import type { Sliced } from '../../../base/structures/sliced.js';
import type { KeyField } from '../../sort.js';
import type { TextFields } from '../../text/fields.js';
import type { Tuples } from '../../tuples.js';
import { TERM_FIELD } from '../specs/text-spec.js';

// A text index has an entry for each term of a document. It is keyed by the fields before the text, the term, the
// term's score from the highest down, and the fields after the text. That is a stored format.

const WHOLE_TERM_LENGTH_MAX = 128;

/** A long term is kept as its digest, after a space, which no term has. */
export const storedTerm = (term: string): string =>
  term.length <= WHOLE_TERM_LENGTH_MAX ? term : ` ${createHash('sha256').update(term).digest('base64')}`;

export const termPlaceIn = (fields: readonly KeyField[]): number => fields.findIndex(({ name }) => name === TERM_FIELD);

export function* textTuples(doc: Doc, fields: readonly KeyField[], text: TextFields): Sliced<Tuples> {
  const place = termPlaceIn(fields);
  const before = fields.slice(0, place).map((field) => scalarAt(doc, field));
  const after = fields.slice(place + 2).map((field) => scalarAt(doc, field));
  const tuples = Array.from(yield* text.scoresOf(doc), ([term, score]) => [
    ...before,
    storedTerm(term),
    new Double(score),
    ...after,
  ]);
  // A document has many entries even without arrays, so the terms always count as one.
  return { tuples, arrayFields: 1 << place };
}

function scalarAt(doc: Doc, { name, path }: KeyField): Value | undefined {
  let value: Value | undefined = doc;
  for (const part of path) {
    value = value instanceof Doc ? value.get(part) : undefined;
    if (isArray(value)) throw new CommandError(201, `Field '${name}' of text index contains an array`);
  }
  return value;
}
