import { pastName, pastValue } from './raw.js';

/** The sort takes quadratic time, so the fields of a wider document are left for PostgreSQL to sort. */
const FIELDS_MAX = 48;

/**
 * Puts a document's fields in the order in which `jsonb` stores them: shorter names first, and then by their bytes.
 * PostgreSQL spends an eighth of its time on a row sorting them, unless they arrive that way.
 *
 * The fields of nested documents share one stack, so that no document allocates anything.
 */
export class JsonbOrder {
  /** The offset of each element. Those of the innermost document end at `size`. */
  readonly elements: number[] = [];
  readonly #nameLengths: number[] = [];
  size = 0;

  /** Adds the elements of the document at `start`. Returns false, and adds none, if it has too many. */
  push(bytes: Buffer, start: number): boolean {
    const { elements, size: first } = this;
    const nameLengths = this.#nameLengths;
    let size = first;
    for (let at = start + 4, type = bytes[at]; type; type = bytes[at]) {
      if (size - first === FIELDS_MAX) return false;
      const valueAt = pastName(bytes, at + 1);
      const length = valueAt - at - 2;
      let place = size++;
      // Equal names keep their order, since `jsonb` keeps the later of the two.
      for (; place > first; place--) {
        const other = elements[place - 1] as number;
        const otherLength = nameLengths[place - 1] as number;
        if (otherLength < length || (otherLength === length && !isBefore(bytes, at, other))) break;
        elements[place] = other;
        nameLengths[place] = otherLength;
      }
      elements[place] = at;
      nameLengths[place] = length;
      at = pastValue(bytes, type, valueAt);
    }
    this.size = size;
    return true;
  }
}

/** Compares two elements whose names have the same length. */
function isBefore(bytes: Buffer, element: number, other: number): boolean {
  let i = 1;
  while (bytes[element + i] === bytes[other + i] && bytes[element + i] !== 0) i++;
  return (bytes[element + i] as number) < (bytes[other + i] as number);
}
