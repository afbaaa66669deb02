import type { RawValue } from './raw.js';
import { Scanner } from './scanner.js';
import { Transcoder } from './transcoder.js';
import { toDriverValue } from './values.js';

/** Reads one value of Extended JSON, as `Transcoder` does, for use in a command. */
export const parseJson = (text: string): unknown => toDriverValue(parseRaw(text));

/** The same value as BSON. */
export function parseRaw(text: string): RawValue {
  const scanner = new Scanner(Buffer.from(text));
  const value = new Transcoder().value(scanner);
  scanner.skip(';'.charCodeAt(0));
  if (scanner.peek() >= 0) throw scanner.expected('the end');
  return value;
}
