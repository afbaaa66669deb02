import { createInterface } from 'node:readline';
import { Failure } from '../failure.js';
import { readTextFile } from '../input/text-file.js';
import { printable } from '../output/terminal.js';

const STDIN = 0;

/**
 * A password from a file, from standard input for `-` or a pipe, or else typed unseen.
 *
 * @param prompts With two, it must be typed twice.
 */
export async function readPassword(flag: string, path: string | undefined, ...prompts: string[]): Promise<string> {
  const isFile = path !== undefined && path !== '-';
  if (!isFile && process.stdin.isTTY) return ask(prompts);
  // The path is never repeated, since it may be the password itself.
  const source = isFile ? `The file given to ${flag}` : 'Standard input';
  const text = await (isFile ? readTextFile(path) : readTextFile('standard input', STDIN));
  if (text === undefined) throw new Failure('usage', `${source} does not exist.`);
  const [password, another] = text.split(/[\r\n]+/).filter((line) => line.trim() !== '');
  if (password !== password?.trim()) {
    throw new Failure(
      'usage',
      `${source} has white space before or after the password, which may or may not be part of it.`,
      'Remove it. A password that does begin or end with a space can be typed at the prompt, or put in TESELA_URI.',
    );
  }
  if (password && !another) return password;
  throw new Failure(
    'usage',
    `${source} holds ${another ? 'more than one line' : 'no password'}.`,
    `Give the password alone: at the prompt of a terminal, on standard input, or in a file named by ${flag}.`,
  );
}

async function ask(prompts: string[]): Promise<string> {
  // Without an output it edits the line and echoes nothing.
  const terminal = createInterface({ input: process.stdin, terminal: true, historySize: 0 });
  const lines = terminal[Symbol.asyncIterator]();
  const answers = new Set<string>();
  try {
    for (const prompt of prompts) {
      process.stderr.write(`${printable(prompt)}: `);
      const { done, value } = await lines.next();
      process.stderr.write('\n');
      if (done) throw new Failure('interrupted', 'Nothing was changed.');
      answers.add(value);
    }
  } finally {
    terminal.close();
  }
  const [password, another] = answers;
  if (password && another === undefined) return password;
  throw new Failure('usage', answers.size > 1 ? 'The two passwords differ.' : 'The password is empty.');
}
