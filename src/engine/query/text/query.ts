import { Doc } from '../../base/bson/document.js';
import { formatValue } from '../../base/bson/format.js';
import { typeName, type Value } from '../../base/bson/value.js';
import { CommandError } from '../../base/errors.js';
import { TEXT_SEARCH_BYTES_MAX, TEXT_SEARCH_PHRASES_MAX } from '../../base/limits.js';
import { type Language, languageNamed } from './languages.js';
import type { Sensitivity } from './vocabulary.js';

/** The words of one side of a search, with spaces between them, and its phrases. */
export interface Wording {
  words: string;
  readonly phrases: string[];
}

/** The operand of `$text`. Its words become terms once the index, and so the default language, is known. */
export interface TextQuery {
  readonly wanted: Wording;
  readonly unwanted: Wording;
  readonly language: Language | undefined;
  readonly sensitivity: Sensitivity;
}

const OPTION_TYPES = new Map([
  ['$search', 'string'],
  ['$language', 'string'],
  ['$caseSensitive', 'bool'],
  ['$diacriticSensitive', 'bool'],
]);

/** As in MongoDB, a tab is not among them. */
const SPACES = ' \f\v\r\n';
const TOKEN = new RegExp(`[-"]|[^-"${SPACES}]+`, 'g');

export function parseTextQuery(operand: Value): TextQuery {
  if (!(operand instanceof Doc)) throw new CommandError('BadValue', '$text expects an object');
  const search = operand.get('$search') as string | undefined;
  if (search === undefined) throw new CommandError('NoSuchKey', 'Missing expected field "$search"');
  for (const [name, value] of operand.fields) {
    const type = OPTION_TYPES.get(name);
    if (!type) throw new CommandError('BadValue', `extra fields in $text: ${formatValue(name)}`);
    if (typeName(value) !== type) {
      throw new CommandError(
        'TypeMismatch',
        `"${name}" had the wrong type. Expected ${type}, found ${typeName(value)}`,
      );
    }
  }
  if (Buffer.byteLength(search) > TEXT_SEARCH_BYTES_MAX) {
    throw new CommandError('BadValue', `$search may have at most ${TEXT_SEARCH_BYTES_MAX} bytes`);
  }
  const name = operand.get('$language') as string | undefined;
  const language = name ? languageNamed(name) : undefined;
  if (name && !language) throw new CommandError('BadValue', `unsupported language: ${formatValue(name)}`);
  const sensitivity = {
    toCase: operand.get('$caseSensitive') === true,
    toDiacritics: operand.get('$diacriticSensitive') === true,
  };
  return { ...parseSearch(search), language, sensitivity };
}

/**
 * A hyphen after a space negates all that follows, up to the next space outside quotes. The words of a wanted phrase
 * are wanted words too, and a quote that is never closed makes no phrase.
 */
function parseSearch(search: string): Pick<TextQuery, 'wanted' | 'unwanted'> {
  const wanted: Wording = { words: '', phrases: [] };
  const unwanted: Wording = { words: '', phrases: [] };
  let side = wanted;
  let phraseStart: number | undefined;
  for (const { 0: token, index } of search.matchAll(TOKEN)) {
    const followsSpace = index === 0 || SPACES.includes(search[index - 1] as string);
    if (followsSpace && phraseStart === undefined) side = token === '-' ? unwanted : wanted;
    if (token === '"') {
      if (phraseStart !== undefined) side.phrases.push(search.slice(phraseStart, index));
      phraseStart = phraseStart === undefined ? index + 1 : undefined;
    } else if (side === wanted || phraseStart === undefined) side.words += ` ${token}`;
  }
  if (wanted.phrases.length + unwanted.phrases.length > TEXT_SEARCH_PHRASES_MAX) {
    throw new CommandError('BadValue', `$search may have at most ${TEXT_SEARCH_PHRASES_MAX} phrases`);
  }
  return { wanted, unwanted };
}
