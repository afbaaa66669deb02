import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { formatWithOptions } from 'node:util';

const HEADING_OR_BLOCK =
  /^#+ (?<heading>[^\n]+)|^(?<comments>(?: *<!--[^\n]*-->\n)*)(?<indent> *)```(?<language>\w*)\n(?<body>.*?)^ *```/gms;

const AsyncFunction = (async () => {}).constructor;

/**
 * The code blocks of a page of the manual. The comments just above a block are its `marks`, which CONTRIBUTING.md
 * lists. A `text` block without a mark is what the block before it prints.
 */
export function examplesOf(page) {
  const examples = [];
  let section = '';
  const text = readFileSync(join(import.meta.dirname, '../../docs', page), 'utf8');
  for (const { groups } of text.matchAll(HEADING_OR_BLOCK)) {
    const { heading, comments, indent, language, body } = groups;
    if (heading) {
      section = heading;
      continue;
    }
    const code = body.replaceAll(new RegExp(`^${indent}`, 'gm'), '');
    const marks = comments.match(/(?<=<!-- ).*(?= -->)/g) ?? [];
    const output = language === 'text' ? code.trimEnd().split('\n') : [];
    if (language === 'text' && marks.length === 0) examples.at(-1).output = output;
    else examples.push({ section, language, code, output, marks });
  }
  return examples;
}

/** What follows those words in one of the example's marks, or undefined if it has no such mark. */
export const markOf = ({ marks }, words) =>
  marks
    .find((mark) => mark.startsWith(words))
    ?.slice(words.length)
    .trim();

/** Whether a walk through its page runs it. */
export const isWalked = (example) =>
  ['sh', 'js', 'text'].includes(example.language) && !markOf(example, 'not run:') && !markOf(example, 'tested in');

/** Starts an example with those variables in scope. `printed` fills with its lines as it runs. */
export function start(code, variables) {
  const printed = [];
  const log = (...values) => printed.push(formatWithOptions({ breakLength: Infinity }, ...values).trimEnd());
  const scope = { ...variables, console: { log } };
  return { printed, finished: AsyncFunction(...Object.keys(scope), code)(...Object.values(scope)) };
}
