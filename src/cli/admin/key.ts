import { parseJson } from '../ejson/parse.js';
import { isFields, rawOf } from '../ejson/values.js';
import { toJson } from '../ejson/write.js';
import { Failure } from '../failure.js';

/** An `_id` as wire commands take it. */
export interface Key {
  _id: unknown;
}

/** An `_id` in Extended JSON, alone or as `{_id: …}`. A bare word is a string, since the shell eats its quotes. */
export function parseKey(input: string): Key {
  const text = input.trim();
  if (/^[0-9a-f]{24}$/i.test(text)) {
    throw new Failure(
      'usage',
      `${text} could be an ObjectId or a string.`,
      `Write 'ObjectId("${text}")' or '"${text}"'.`,
    );
  }
  try {
    const value = parseJson(text);
    return { _id: isFields(value) && value.size === 1 && value.has('_id') ? value.get('_id') : value };
  } catch (error) {
    if (/^$|[{}[\]()"'“”‘’]/.test(text)) throw error;
    return { _id: text };
  }
}

export const keyToJson = (key: Key): string => toJson(rawOf(key._id));

/** 5, a long 5 and 5.0 are one key. */
const withPlainNumbers = (json: string): string =>
  json.replace(/\{"\$number\w+":"([^"]*)"\}/g, (_, digits: string) => digits.replace(/\.0*$|(\.\d*[1-9])0+$/, '$1'));

export const isSameKey = (json: string, otherJson: string): boolean =>
  withPlainNumbers(json) === withPlainNumbers(otherJson);
