import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { formatWithOptions } from 'node:util';

const HEADING_OR_BLOCK = /^#+ (?<heading>[^\n]+)|^```(?<language>\w*)\n(?<code>.*?)^```/gms;

const AsyncFunction = (async () => {}).constructor;

/** The code blocks of a page of the manual. A `text` block is what the block before it prints. */
export function examplesOf(page) {
  const examples = [];
  let section = '';
  for (const { groups } of readFileSync(join(import.meta.dirname, '../../docs', page), 'utf8').matchAll(
    HEADING_OR_BLOCK,
  )) {
    const { heading, language, code } = groups;
    if (heading) section = heading;
    else if (language === 'text') examples.at(-1).output = code.trimEnd().split('\n');
    else examples.push({ section, language, code, output: [] });
  }
  return examples;
}

/** Starts an example with those variables in scope. `printed` fills with its lines as it runs. */
export function start(code, variables) {
  const printed = [];
  const log = (...values) => printed.push(formatWithOptions({ breakLength: Infinity }, ...values).trimEnd());
  const scope = { ...variables, console: { log } };
  return { printed, finished: AsyncFunction(...Object.keys(scope), code)(...Object.values(scope)) };
}
