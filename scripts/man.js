// Writes man/ from the built commands' own help, and lists the pages in package.json.
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Config, settings } from '@oclif/core';
import { EXIT } from '../dist/cli/failure.js';

const ROOT = join(import.meta.dirname, '..');

const EXIT_MEANINGS = {
  failed: 'The command failed.',
  usage: 'Bad usage.',
  unreachable: 'The cluster could not be reached.',
  historyLost: 'The history to resume from is no longer kept.',
  invalidated: 'What was watched was dropped or renamed.',
  unauthorized: 'Not authorized.',
  incomplete: 'A recovery made a cluster, but some documents or history are missing from it.',
  interrupted: 'Interrupted.',
};

/** Text that roff prints as it stands, with quotes and dashes that can be pasted into a shell. */
const escaped = (text) =>
  text
    .replaceAll('<%= config.bin %>', 'tesela')
    .replace(/[\\'`-]/g, (character) => ({ '\\': '\\e', "'": '\\(aq', '`': '\\(ga', '-': '\\-' })[character])
    .replace(
      /[^\n -~]/gu,
      (character) => `\\[u${character.codePointAt(0).toString(16).toUpperCase().padStart(4, '0')}]`,
    )
    .replace(/^\./gm, '\\&.');

const bold = (text) => `\\fB${escaped(text)}\\fR`;
const paragraphs = (text) => escaped(text).replace(/\n{2,}/g, '\n.PP\n');
const entry = (term, text) => `.TP\n${term}\n${escaped(text).replace(/\n{2,}/g, '\n.IP\n')}`;
const section = (title, parts) => (parts.length > 0 ? [`.SH "${title}"`, ...parts] : []);

const wordsOf = (command) => `tesela ${command.id.replaceAll(':', ' ')}`;
const pageNameOf = (command) => wordsOf(command).replaceAll(' ', '-');

function page(name, summary, sections) {
  const title = `.TH "${name.toUpperCase()}" 1 "" "Tesela" "Tesela Manual"`;
  const lines = [title, '.nh', '.ad l', ...section('NAME', [escaped(`${name} - ${summary}`)]), ...sections.flat()];
  return [`man/${name}.1`, `${lines.join('\n')}\n`];
}

function flagEntry(flag) {
  const names = [flag.char && `-${flag.char}`, `--${flag.allowNo ? '[no-]' : ''}${flag.name}`].filter(Boolean);
  const value =
    flag.type === 'option' ? ` \\fI${escaped(flag.helpValue ?? flag.options?.join('|') ?? 'VALUE')}\\fR` : '';
  const facts = [
    flag.summary,
    flag.description,
    flag.type === 'option' && flag.default !== undefined && `Default: ${flag.default}.`,
    flag.env && `Environment: ${flag.env}.`,
  ];
  return entry(`${names.map(bold).join(', ')}${value}`, facts.filter(Boolean).join(' '));
}

function exampleEntry(example) {
  const { description, command } = typeof example === 'string' ? { command: example } : example;
  return ['.PP', description && escaped(description), '.RS 4', '.nf', escaped(command), '.fi', '.RE']
    .filter(Boolean)
    .join('\n');
}

function commandPage(command) {
  const args = Object.values(command.args).filter((arg) => !arg.hidden);
  const flags = Object.values(command.flags).filter((flag) => !flag.hidden);
  const operands = args.map(({ name, required }) => (required ? name.toUpperCase() : `[${name.toUpperCase()}]`));
  const isGlobal = (flag) => Number(flag.helpGroup === 'GLOBAL');
  return page(pageNameOf(command), command.summary, [
    section('SYNOPSIS', [[bold(wordsOf(command)), ...operands, '[FLAGS]'].join(' ')]),
    section('DESCRIPTION', [paragraphs(command.description ?? command.summary)]),
    section(
      'ARGUMENTS',
      args.map((arg) => entry(`\\fI${arg.name.toUpperCase()}\\fR`, arg.description ?? '')),
    ),
    section('FLAGS', flags.toSorted((a, b) => isGlobal(a) - isGlobal(b)).map(flagEntry)),
    section('EXAMPLES', (command.examples ?? []).map(exampleEntry)),
    section('SEE ALSO', [`${bold('tesela')}(1)`]),
  ]);
}

function indexPage(description, commands) {
  const statuses = Object.entries(EXIT).map(([reason, code]) => entry(bold(String(code)), EXIT_MEANINGS[reason]));
  return page('tesela', description, [
    section('SYNOPSIS', [`${bold('tesela')} COMMAND [ARGUMENTS] [FLAGS]`]),
    section(
      'COMMANDS',
      commands.map((command) => entry(bold(wordsOf(command)), command.summary)),
    ),
    section('EXIT STATUS', [entry(bold('0'), 'Success.'), ...statuses]),
    section('SEE ALSO', [commands.map((command) => `${bold(pageNameOf(command))}(1)`).join(',\n')]),
  ]);
}

/** From each page's path to its text. */
export async function renderManPages() {
  settings.enableAutoTranspile = false;
  const config = await Config.load({ root: ROOT, respectNoCacheDefault: true, errorOnManifestCreate: true });
  const commands = config.commands.filter((command) => !command.hidden).toSorted((a, b) => a.id.localeCompare(b.id));
  return new Map([indexPage(config.pjson.description, commands), ...commands.map(commandPage)]);
}

if (process.argv[1] === import.meta.filename) {
  const pages = await renderManPages();
  rmSync(join(ROOT, 'man'), { recursive: true, force: true });
  mkdirSync(join(ROOT, 'man'));
  for (const [path, text] of pages) writeFileSync(join(ROOT, path), text);
  const manifestPath = join(ROOT, 'package.json');
  const manifest = { ...JSON.parse(readFileSync(manifestPath, 'utf8')), man: [...pages.keys()] };
  writeFileSync(manifestPath, `${JSON.stringify(manifest, null, 2)}\n`);
}
