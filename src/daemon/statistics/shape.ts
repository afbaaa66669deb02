import { Doc } from '../../engine/base/bson/document.js';
import { isArray, type Value } from '../../engine/base/bson/value.js';

/** The fields of a command, or of a statement in it, that say what it looks for and what it changes. */
const DESCRIPTIVE_FIELDS = new Set([
  'deletes',
  'filter',
  'key',
  'limit',
  'ops',
  'pipeline',
  'projection',
  'query',
  'skip',
  'sort',
  'update',
  'updates',
]);
/** These hold whole documents, whose names of fields may be data too. */
const OPAQUE_FIELDS = new Set(['$documents', '$literal', 'document']);
const SHAPE_LENGTH_MAX = 1000;
/** Of a batch or a long `$or`, the first few say enough. A pipeline has fewer stages than this. */
const ITEMS_MAX = 12;

/** A command with every value replaced by `?`, so that it can be logged. Undefined if it has nothing to show. */
export function shapeOf(command: Doc): string | undefined {
  const fields = command.fields.slice(1).filter(([name]) => DESCRIPTIVE_FIELDS.has(name));
  if (fields.length === 0) return undefined;
  let text = '';
  for (const piece of pieces(Doc.of(fields))) {
    text += piece;
    if (text.length > SHAPE_LENGTH_MAX) return `${text.slice(0, SHAPE_LENGTH_MAX)}...`;
  }
  return text;
}

function* pieces(value: Value): Generator<string> {
  if (value instanceof Doc) {
    yield '{';
    for (const [at, [name, inner]] of value.fields.entries()) {
      yield `${at > 0 ? ', ' : ''}${name.slice(0, SHAPE_LENGTH_MAX)}: `;
      yield* pieces(OPAQUE_FIELDS.has(name) ? null : inner);
    }
    yield '}';
  } else if (isArray(value)) yield* arrayPieces(value);
  else yield '?';
}

function* arrayPieces(items: readonly Value[]): Generator<string> {
  const first = items.slice(0, ITEMS_MAX);
  const shown = first.some((item) => item instanceof Doc) ? first : first.slice(0, 2);
  yield '[';
  for (const [at, item] of shown.entries()) {
    if (at > 0) yield ', ';
    yield* pieces(item);
  }
  yield items.length > shown.length ? `, and ${items.length - shown.length} more]` : ']';
}
