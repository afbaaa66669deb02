import { Doc, type Field, type Fields } from '../../../base/bson/document.js';
import { formatValue } from '../../../base/bson/format.js';
import { isNumeric, toNumber } from '../../../base/bson/numbers.js';
import type { Value } from '../../../base/bson/value.js';
import { unsupported } from '../../../base/errors.js';
import { ALL_FIELDS } from '../../text/fields.js';
import { languageNamed } from '../../text/languages.js';
import { cannotCreate, numberOption, typed } from './options.js';

/** In the key pattern of a text index, these stand for a term and its score, in place of the fields that it reads. */
export const TERM_FIELD = '_fts';
export const SCORE_FIELD = '_ftsx';

const WEIGHT_LIMIT = 100_000;

/** The key pattern and the options of a text index, as `listIndexes` shows them. It takes its own result too. */
export function normalizeTextSpec(spec: Doc, key: Doc): { key: Doc; options: Fields } {
  const { fields } = key;
  const first = fields.findIndex(([, kind]) => kind === 'text');
  const isListed = fields[first]?.[0] === TERM_FIELD;
  if (isListed && fields[first + 1]?.[0] !== SCORE_FIELD) throw cannotCreate('expected _ftsx after _fts');
  const end = isListed ? first + 2 : fields.findLastIndex(([, kind]) => kind === 'text') + 1;
  const [before, text, after] = [fields.slice(0, first), isListed ? [] : fields.slice(first, end), fields.slice(end)];
  if (text.some(([, kind]) => kind !== 'text') || after.some(([, kind]) => kind === 'text')) {
    throw cannotCreate("'text' fields in index must all be adjacent");
  }
  if ([...before, ...text, ...after].some(([name]) => name === TERM_FIELD || name === SCORE_FIELD)) {
    throw cannotCreate('text index with reserved fields _fts/_ftsx not allowed');
  }
  if ([...before, ...after].some(([, direction]) => !isNumeric(direction) || Math.abs(toNumber(direction)) !== 1)) {
    throw cannotCreate('expected value 1 or -1 for non-text key in compound index');
  }

  const language = (typed(spec, 'default_language', 'string') as string | undefined) ?? 'english';
  if (!languageNamed(language)) throw cannotCreate(`default_language is not valid: ${formatValue(language)}`);
  const languageField = (typed(spec, 'language_override', 'string') as string | undefined) ?? 'language';
  if (/^$|^\$|\./.test(languageField)) throw cannotCreate('language_override is not valid');
  const version = numberOption(spec, 'textIndexVersion') ?? 3;
  if (version === 1 || version === 2) {
    throw unsupported(`textIndexVersion ${version}, which reads words differently. Leave it out to get version 3`);
  }
  if (version !== 3) throw cannotCreate(`bad textIndexVersion: ${version}`);
  return {
    key: Doc.of([...before, [TERM_FIELD, 'text'], [SCORE_FIELD, 1], ...after]),
    options: {
      weights: weightsOf(spec, text),
      default_language: language,
      language_override: languageField,
      textIndexVersion: version,
    },
  };
}

/** A field that only has a weight is indexed too. */
function weightsOf(spec: Doc, text: readonly Field[]): Doc {
  const given = spec.get('weights') === ALL_FIELDS ? Doc.of([[ALL_FIELDS, 1]]) : typed(spec, 'weights', 'object');
  const weights = new Map<string, Value>([
    ...text.map(([name]): Field => [name, 1]),
    ...((given as Doc)?.fields ?? []),
  ]);
  if (weights.size === 0) throw cannotCreate("text index option 'weights' must specify fields or the wildcard");
  return Doc.of(
    [...weights.keys()].sort().map((name) => {
      if (name !== ALL_FIELDS && name.split('.').some((part) => part === '' || part.startsWith('$'))) {
        throw cannotCreate(`The text field ${formatValue(name)} has a part that is empty or starts with '$'`);
      }
      const value = weights.get(name);
      const weight = isNumeric(value) ? Math.trunc(toNumber(value)) : 0;
      if (weight > 0 && weight < WEIGHT_LIMIT) return [name, weight];
      throw cannotCreate(`A text index weight must be from 1 to ${WEIGHT_LIMIT - 1}, not ${formatValue(value)}`);
    }),
  );
}
