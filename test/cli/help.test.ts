import { join } from 'node:path';
import { Config, settings } from '@oclif/core';
import { expect, test } from 'vitest';
import { User } from './run.js';

test('every command has a summary and an example of itself, whose flags exist', async () => {
  settings.enableAutoTranspile = false;
  const { commands } = await Config.load({ root: join(import.meta.dirname, '../..') });
  expect(commands.length).toBeGreaterThan(15);
  for (const { id, summary, examples = [], flags } of commands) {
    const opening = `<%= config.bin %> ${id.replaceAll(':', ' ')}`;
    const own = examples
      .map((example) => (example.command ?? example).split(opening)[1])
      .filter((rest) => rest !== undefined);
    const used = own.flatMap((rest) =>
      [...rest.split(/ \| |\$\(/)[0].matchAll(/ --(?:no-)?([a-z-]+)/g)].map(([, name]) => name),
    );
    expect(summary, id).toMatch(/\.$/);
    expect(own.length, id).toBeGreaterThan(0);
    expect(Object.keys(flags), id).toEqual(expect.arrayContaining(used));
  }
});

test.for([
  ['wacth shop.orders', 'Did you mean `tesela watch`?'],
  ['ranges list --help', 'Did you mean `tesela range`?'],
  ['range lst', 'Did you mean `tesela range list`?'],
  ['split', 'Did you mean `tesela range split`?'],
  ['watch shop --resume', 'Did you mean --resume-after?'],
  ['status now', 'takes no argument'],
  ['xyz\x1b[2J', '`tesela xyz\\u001b[2J` is not a command.\nSee `tesela --help`.'],
])('%j is answered with what may have been meant', async ([line, advice]) => {
  const result = await new User().run(...line.split(' '));
  expect(result).toEqual({ code: 2, stdout: '', stderr: expect.stringContaining(advice) });
});

test('bash completes commands, flags and their values', async () => {
  const script = `eval "$(tesela completion bash)"
    tab() { COMP_WORDS=(tesela "$@"); COMP_CWORD=$#; _tesela; echo "\${COMPREPLY[*]}"; }
    tab wa; tab range m; tab watch shop --ou; tab start --log-level ""; tab completion z; tab backup ""`;
  const { stdout } = await new User().shell(script).ended;
  expect(stdout.split('\n')).toEqual(['watch', 'merge', '--output', 'debug info warn error', 'zsh', '', '']);
});
