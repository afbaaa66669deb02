import type { Hook } from '@oclif/core';
import { EXIT } from '../failure.js';
import { printable } from '../output/terminal.js';
import { didYouMean } from './nearest.js';

const spelled = (words: readonly string[]): string => `\`${['tesela', ...words].join(' ')}\``;

/** What is wrong with words that name no command, and what to try. */
function explain(words: readonly string[], ids: readonly string[]): string[] {
  const commands = ids.map((id) => id.split(':'));
  const beginsWith = (prefix: readonly string[]) => (command: string[]) =>
    prefix.every((word, at) => command[at] === word);
  const depth = words.findIndex((_, at) => !commands.some(beginsWith(words.slice(0, at + 1))));
  const [known, unknown = ''] = [words.slice(0, depth), words[depth]];
  const help = `See ${spelled([...known, '--help'])}.`;
  const choices = new Set(commands.filter(beginsWith(known)).flatMap((command) => command[depth] ?? []));
  if (choices.size === 0) return [`${spelled(known)} takes no argument, and was given "${unknown}".`, help];

  const guess = didYouMean(unknown, [...choices], (choice) => spelled([...known, choice]));
  const inTopics = commands.filter(([, verb]) => depth === 0 && verb === unknown).map(spelled);
  const hint = inTopics.length > 0 ? `Did you mean ${inTopics.join(' or ')}?` : guess;
  return [`${spelled([...known, unknown])} is not a command.`, hint ?? help];
}

/** Runs before oclif looks the command up, so that it covers `--help` too. It only suggests, and never runs its guess. */
const hook: Hook.Init = async function ({ id, config }) {
  if (!id || ['--help', '--version'].includes(id) || config.findCommand(id) || config.findTopic(id)) return;
  const lines = explain(id.split(':'), config.commandIDs);
  process.stderr.write(`Error: ${lines.map(printable).join('\n')}\n`);
  this.exit(EXIT.usage);
};

export default hook;
