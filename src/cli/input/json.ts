import { parseJson } from '../ejson/parse.js';
import { type Fields, isFields } from '../ejson/values.js';
import { Failure } from '../failure.js';
import { unquote } from '../units.js';
import { readTextFile } from './text-file.js';

/** JSON given in place, or in the file that is named, with or without an `@`. */
async function readJson(input: string): Promise<unknown> {
  const text = unquote(input);
  if (/^([{[]|\/\/|\/\*)/.test(text)) return parseJson(text);
  const content = await readTextFile(text.replace(/^@/, ''));
  if (content !== undefined) return parseJson(content);
  const example = `Write Extended JSON, quoted for the shell: '{"status": "paid"}'.`;
  throw new Failure('usage', `"${input}" is neither JSON nor the name of a file.`, example);
}

export async function readFilter(input: string): Promise<Fields> {
  const filter = await readJson(input);
  if (!isFields(filter)) throw new Failure('usage', 'A filter is one document.', 'For stages, use --pipeline.');
  const wrapped = filter.size === 1 ? filter.get('$match') : undefined;
  return isFields(wrapped) ? wrapped : filter;
}

/** An array of stages, or one stage alone. */
export async function readPipeline(input: string): Promise<Fields[]> {
  return [await readJson(input)].flat().map((stage, index) => {
    if (isFields(stage) && stage.size === 1 && [...stage.keys()][0]?.startsWith('$')) return stage;
    const problem = `Stage ${index + 1} is not a document with one field, such as {"$match": {…}}.`;
    throw new Failure('usage', problem, 'In a shell, put JSON in single quotes, which keep its $ signs.');
  });
}

/**
 * A sort or a projection, as JSON or as names with commas between them.
 *
 * @param negated What a name with a minus sign before it stands for. Any other stands for 1.
 */
export function parseFieldList(input: string, negated: number): Fields {
  const text = unquote(input);
  if (text.startsWith('{')) {
    const fields = parseJson(text);
    if (isFields(fields)) return fields;
  }
  const names = text.split(',').map((name) => name.trim());
  if (names.some((name) => !/^-?[^-:=[{"'][^:=]*$/.test(name))) {
    throw new Failure(
      'usage',
      `"${input}" is not a list of fields.`,
      `Write status,-total or '{"total": ${negated}}'.`,
    );
  }
  return new Map(names.map((name) => (name.startsWith('-') ? [name.slice(1), negated] : [name, 1])));
}
