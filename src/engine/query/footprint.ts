import { Doc, readText } from '../base/bson/document.js';
import { int32At, terminatorAt, valueLength } from '../base/bson/layout.js';
import { isArray, Type, type Value } from '../base/bson/value.js';
import { CommandError } from '../base/errors.js';
import { KEY_FIELDS_MAX, PARTS_PER_REGEX, QUERY_PARTS_MAX, QUERY_VALUES_MAX } from '../base/limits.js';

// A filter or a pipeline takes many times its own bytes once it is compiled, and nothing can interrupt the compiler.
// So both are judged beforehand, from a count of its parts that decodes nothing.

/** A member of a list is decoded, and becomes a key in a set and a span of a plan. */
export const VALUE_BYTES = 260;
/** A field or an operator becomes a condition or an expression, with its closures and its path. */
const PART_BYTES = 700;
/** Counting the parts of anything shorter would cost more than it could tell. */
const COUNTED_BYTES_MIN = 256;
const UNCOUNTED_BYTES_PER_BYTE = 32;

const DOLLAR = 0x24;

/** The operators of an update whose operands are compiled, as a filter or as a set. */
export const MATCHING_MODIFIERS = ['$addToSet', '$pull', '$pullAll'];

interface Counts {
  /** Fields of documents, and elements of arrays that are themselves documents or arrays. */
  parts: number;
  /** The other elements of arrays. */
  values: number;
}

/** About how much memory a filter, a projection, a pipeline or an update holds once compiled. Throws if it is too complex. */
export function compiledBytesOf(spec: Value | undefined, kind: 'fields' | 'update' = 'fields'): number {
  const counts = { parts: 0, values: 0 };
  let bytes = 0;
  for (const document of isArray(spec) ? spec : [spec]) {
    if (!(document instanceof Doc)) continue;
    const { byteLength } = document;
    if (byteLength < COUNTED_BYTES_MIN) bytes += UNCOUNTED_BYTES_PER_BYTE * byteLength;
    else {
      count(document.toBytes(), 0, kind, counts);
      // It keeps its message alive, and its strings are decoded.
      bytes += 3 * byteLength;
    }
  }
  return bytes + PART_BYTES * counts.parts + VALUE_BYTES * counts.values;
}

/** What the members of a document or an array are. Those of `data` are the coordinates of a shape. */
type Members = 'fields' | 'list' | 'clauses' | 'data' | 'update' | 'modifiers';

function count(bytes: Buffer, start: number, members: Members, counts: Counts): void {
  const end = start + int32At(bytes, start) - 1;
  for (let at = start + 4; at < end; ) {
    const type = bytes[at] as Type;
    const valueAt = terminatorAt(bytes, at + 1) + 1;
    const isNested = type === Type.object || type === Type.array;
    if (members === 'data') counts.values++;
    else if (type === Type.regex) counts.parts += PARTS_PER_REGEX;
    else if (members === 'list' && !isNested) counts.values++;
    else counts.parts++;
    if (counts.parts > QUERY_PARTS_MAX) throw tooComplex(`${QUERY_PARTS_MAX} fields and operators`);
    if (counts.values > QUERY_VALUES_MAX) throw tooComplex(`${QUERY_VALUES_MAX} values in its lists`);
    const inner =
      isNested && membersOf(members, type, bytes[at + 1] === DOLLAR ? readText(bytes, at + 1, valueAt - 1) : '');
    if (inner) count(bytes, valueAt, inner, counts);
    at = valueAt + valueLength(bytes, type, valueAt);
  }
}

/** Undefined for what is only stored. */
function membersOf(outer: Members, type: Type, operator: string): Members | undefined {
  if (outer === 'update') return !operator ? undefined : MATCHING_MODIFIERS.includes(operator) ? 'fields' : 'modifiers';
  if (outer === 'modifiers') return undefined;
  if (outer === 'data' || operator === '$geometry' || operator === '$polygon') return 'data';
  if (type === Type.object) return 'fields';
  return operator === '$all' ? 'clauses' : 'list';
}

/** For the fields of an index or a sort, each of which is read from every document. */
export function checkKeyCount(count: number): void {
  if (count > KEY_FIELDS_MAX) throw new CommandError(13103, 'too many compound keys');
}

const tooComplex = (limit: string) =>
  new CommandError(
    'Overflow',
    `A filter, an update, a projection or a pipeline may have at most ${limit}. Send it in parts.`,
  );
