import { isUtf8 } from 'node:buffer';
import { CommandError } from '../errors.js';
import { int32At, terminatorAt, valueLength } from './layout.js';
import { Type } from './value.js';

const invalid = (problem: string) => new CommandError('InvalidBSON', `invalid BSON: ${problem}`);

/**
 * Checks that a well-formed document begins at `start` and ends by `limit`, and returns where it ends.
 * Everything that reads BSON afterwards relies on this.
 */
export function validateDocument(bytes: Buffer, start: number, limit: number, depthMax: number): number {
  const end = start + int32At(bytes, start);
  if (end < start + 5 || end > limit || bytes[end - 1] !== 0) throw invalid('a document has the wrong length');
  if (depthMax === 0) throw new CommandError('Overflow', 'a document exceeds the maximum depth of nesting');
  for (let at = start + 4; at < end - 1; ) {
    const type = bytes[at] as number;
    const valueAt = terminatorAt(bytes, at + 1) + 1;
    const length = valueLength(bytes, type, valueAt);
    if (length < 0 || valueAt + length >= end) throw invalid(`an element of type ${type} overruns its document`);
    validateText(bytes, at + 1, valueAt);
    at = valueAt + length;
    validateValue(bytes, type, valueAt, at, depthMax);
  }
  return end;
}

function validateValue(bytes: Buffer, type: number, start: number, end: number, depthMax: number): void {
  switch (type) {
    case Type.string:
    case Type.javascript:
    case Type.symbol:
      validateText(bytes, start + 4, end);
      break;
    case Type.object:
    case Type.array:
      validateDocument(bytes, start, end, depthMax - 1);
      break;
    case Type.bool:
      if ((bytes[start] as number) > 1) throw invalid('a boolean is neither 0 nor 1');
      break;
    case Type.binData:
      if (end < start + 5) throw invalid('a binary value has a negative length');
      break;
    case Type.regex:
      validateText(bytes, start, end);
      break;
    case Type.dbPointer:
      validateText(bytes, start + 4, end - 12);
      break;
    case Type.javascriptWithScope: {
      const scopeAt = start + 8 + int32At(bytes, start + 4);
      if (scopeAt > end) throw invalid('code overruns its element');
      validateText(bytes, start + 8, scopeAt);
      if (validateDocument(bytes, scopeAt, end, depthMax - 1) !== end) throw invalid('a scope has the wrong length');
    }
  }
}

/** Below this length a loop finds that text is ASCII sooner than the runtime can be called. */
const SHORT_TEXT_BYTES_MAX = 96;

/** Text with its closing zero. Text that is not UTF-8 could not be decoded and written back unchanged. */
function validateText(bytes: Buffer, start: number, end: number): void {
  if (end <= start || bytes[end - 1] !== 0) throw invalid('a string is not terminated');
  let at = start;
  if (end - start <= SHORT_TEXT_BYTES_MAX) while (at < end && (bytes[at] as number) < 0x80) at++;
  if (at < end && !isUtf8(bytes.subarray(at, end))) throw invalid('a string is not UTF-8');
}
