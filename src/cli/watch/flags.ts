import { existsSync } from 'node:fs';
import { Flags, type Interfaces } from '@oclif/core';
import { ClientCommand } from '../client-command.js';
import { type Moment, momentFlag, parseMoment } from '../events/moment.js';
import { OPERATIONS } from '../events/operation-types.js';
import { findToken, type Token } from '../events/token.js';
import { Failure } from '../failure.js';
import { durationFlag } from '../input/flags.js';
import { unquote } from '../units.js';
import { type DestinationUrl, parseDestinationUrl } from './destination-url.js';
import { readToken } from './positions/file.js';

const IMAGE_MODES = ['whenAvailable', 'required'];
const FULL_DOCUMENT_MODES = ['updateLookup', ...IMAGE_MODES];

/** Stands for the value of a bare `--resume-after`. No argument can hold it, and an empty one must stay an error. */
export const BARE = '\0';

const spelledAs = (text: string, names: string[]): string | undefined =>
  names.find((name) => name.toLowerCase() === unquote(text).toLowerCase());

function oneOf(text: string, names: string[]): string {
  const name = spelledAs(text, names);
  if (!name) throw new Failure('usage', `"${text}" is not one of ${names.join(', ')}.`);
  return name;
}

/** An unset shell variable must not stand for a flag that was left out. */
function nonBlank(text: string, what: string): string {
  if (!text.trim()) throw new Failure('usage', `The ${what} is empty.`);
  return text;
}

const resumeFlag = Flags.custom<Token | 'saved'>({
  helpValue: '[TOKEN]',
  helpGroup: 'POSITION',
  parse: async (text) => (text === BARE ? 'saved' : readToken(text)),
});

const fileFlag = Flags.custom<string>({
  helpValue: 'FILE',
  helpGroup: 'POSITION',
  parse: async (text) => nonBlank(text, 'name of the file'),
});

const untilFlag = Flags.custom<Moment | Token | 'now'>({
  parse: async (text) =>
    unquote(text).toLowerCase() === 'now' ? 'now' : (findToken(text) ?? parseMoment(text, Date.now())),
});

const partitionFlag = Flags.custom<{ index: number; of: number }>({
  async parse(text) {
    const [index = 0, of = 0] = /^(\d{1,9})\s*\/\s*(\d{1,9})$/.exec(unquote(text))?.slice(1).map(Number) ?? [];
    if (index < of) return { index, of };
    throw new Failure('usage', `"${text}" is not a partition. Those of four are 0/4, 1/4, 2/4 and 3/4.`);
  },
});

const modeFlag = (modes: string[], summary: string) =>
  Flags.string({
    summary,
    helpValue: '[MODE]',
    helpGroup: 'EVENT',
    parse: async (text) => oneOf(text === BARE ? (modes[0] as string) : text, modes),
  });

/** These need the BSON library, which only a watch that runs should wait for. */
const filters = () => import('../input/json.js');

export const WATCH_FLAGS = {
  'resume-after': resumeFlag({
    summary:
      'Continue after a resume token, or after the one in a file. With no value, continue where the same watch last stopped.',
  }),
  'start-after': resumeFlag({
    summary: 'Like --resume-after, but also continues past a drop or a rename.',
  }),
  since: momentFlag({
    summary: 'Start this long ago (10m), or at a time (2026-03-01T09:30Z).',
    helpGroup: 'POSITION',
  }),
  'from-oldest': Flags.boolean({ summary: 'Start at the oldest change that is kept.', helpGroup: 'POSITION' }),
  snapshot: Flags.boolean({
    summary:
      'Start with the existing documents, as inserts. A watch that continues from a saved position does not send them again.',
    helpGroup: 'POSITION',
  }),
  consumer: Flags.string({
    summary:
      'Keep the position in the cluster under this name, and continue from it. The cluster holds history until the consumer has read it.',
    helpValue: 'NAME',
    helpGroup: 'POSITION',
    parse: async (text) => nonBlank(text, 'name').trim(),
  }),
  checkpoint: fileFlag({
    summary: 'Keep the position in this file, and continue from it if it holds one.',
  }),
  'trust-pipe': Flags.boolean({
    summary:
      'Allow --checkpoint or --consumer when the output is a pipe. An event then counts as handled once it is written, even if the reader crashes.',
    helpGroup: 'POSITION',
  }),
  output: fileFlag({
    helpGroup: 'DELIVERY',
    summary: 'Append each event to this file exactly once, continuing after its last line.',
  }),
  exec: Flags.string({
    summary:
      'Run this shell command for each batch, with the events as JSON lines on its input. The batch is retried until the command exits with 0.',
    helpValue: 'COMMAND',
    helpGroup: 'DELIVERY',
    parse: async (text) => nonBlank(text, 'command'),
  }),
  to: Flags.custom<DestinationUrl>({ parse: parseDestinationUrl })({
    summary:
      'POST each batch to an https:// webhook, or keep a postgres:// or mongodb:// database in step. To keep a secret off the command line, write @FILE or env:NAME.',
    helpValue: 'URL',
    helpGroup: 'DELIVERY',
  }),
  'secret-file': fileFlag({
    summary: "Sign a webhook's requests with the secret in this file, as Standard Webhooks specifies.",
    helpGroup: 'DELIVERY',
  }),
  batch: Flags.integer({
    summary: 'The most events in a batch. The default is 1,000 for a command or a webhook.',
    helpValue: 'N',
    helpGroup: 'DELIVERY',
    min: 1,
  }),
  retries: Flags.custom<number>({
    async parse(text) {
      if (/^\d+$/.test(text.trim())) return Math.max(1, Number(text));
      throw new Failure('usage', `"${text}" is not a number of tries.`);
    },
  })({
    summary:
      'Stop after this many tries of a batch; the default is never. With --dead-letter, the tries before an event is set aside; the default is 3.',
    helpValue: 'N',
    helpGroup: 'DELIVERY',
  }),
  'dead-letter': fileFlag({
    summary:
      'Append each event that the destination keeps rejecting to this file, and go on. Events are never set aside because the destination is down.',
    helpGroup: 'DELIVERY',
  }),
  timeout: durationFlag({
    summary:
      'How long one try may take. The default is 30s for a webhook, 5m for PostgreSQL, and no limit for a command.',
    helpGroup: 'DELIVERY',
  }),
  until: untilFlag({
    summary: 'Stop at a time: now, this long ago (5m), from now (+5m), a date or a token.',
    helpValue: 'TIME',
    helpGroup: 'POSITION',
  }),
  limit: Flags.integer({ summary: 'Stop after this many events.', helpValue: 'N', helpGroup: 'POSITION', min: 1 }),
  op: Flags.custom<string[]>({
    parse: async (text) =>
      unquote(text)
        .split(/[\s,]+/)
        .filter((name, i) => name || i === 0)
        .map((name) => oneOf(name, OPERATIONS)),
  })({ summary: `Only these operations: ${OPERATIONS.join(', ')}.`, helpValue: 'OP,OP', helpGroup: 'EVENT' }),
  match: Flags.custom<Map<string, unknown>>({ parse: async (text) => (await filters()).readFilter(text) })({
    summary:
      'Only the events that match this query, on fields of the document or of the event. Give JSON, or a file that holds it.',
    helpValue: 'FILTER',
    helpGroup: 'EVENT',
  }),
  live: Flags.custom<Map<string, unknown>>({ parse: async (text) => (await filters()).readFilter(text) })({
    summary:
      'Show the documents that match this query, and then each change to that set. A terminal shows a table. Give JSON, or a file that holds it.',
    helpValue: 'FILTER',
    helpGroup: 'EVENT',
  }),
  pipeline: Flags.custom<Map<string, unknown>[]>({ parse: async (text) => (await filters()).readPipeline(text) })({
    summary:
      'Pass the events through these aggregation stages, after --op and --match. Give JSON, or a file that holds it.',
    helpValue: 'STAGES',
    helpGroup: 'EVENT',
  }),
  partition: partitionFlag({
    summary: 'Only one partition of the documents, by a hash of their _id: 0/4 is the first of four.',
    helpValue: 'INDEX/OF',
    helpGroup: 'EVENT',
  }),
  'full-document': modeFlag(
    FULL_DOCUMENT_MODES,
    'Add the whole document to each update. The default mode, updateLookup, reads it as it is now. The modes whenAvailable and required give it as the update left it, which needs images.',
  ),
  before: modeFlag(
    IMAGE_MODES,
    'Add the document as it was before each update, replace and delete, which needs images. The modes are whenAvailable, the default, and required.',
  ),
  origin: Flags.boolean({ summary: 'Add who made each change, and the id of its operation.', helpGroup: 'EVENT' }),
  expanded: Flags.boolean({
    summary: 'Also show when collections and indexes are created or changed.',
    helpGroup: 'EVENT',
  }),
  'retry-for': durationFlag({
    summary: 'How long to keep trying when every node has stopped answering.',
    default: 5 * 60_000,
  }),
};

export type WatchFlags = Interfaces.InferredFlags<typeof WATCH_FLAGS> & { uri: string };

const VALUED_FLAGS = new Set(
  Object.entries({ ...WATCH_FLAGS, ...ClientCommand.baseFlags }).flatMap(([name, { type }]) =>
    type === 'option' ? `--${name}` : [],
  ),
);

/** oclif has no flags whose value may be left out, so a value is put in after each one that is bare. */
export function fillBareFlags(argv: readonly string[]): string[] {
  const isWord = (arg: string | undefined): arg is string => arg !== undefined && !arg.startsWith('-');
  const hasNamespace = argv.some((arg, i) => isWord(arg) && !VALUED_FLAGS.has(argv[i - 1] ?? ''));
  // In `watch --resume-after shop.orders`, the word after the flag is what to watch.
  const isNamespace = (word: string): boolean =>
    !hasNamespace && /^[^\s"'{/\\]+$/.test(word) && !/^82[0-9a-f]*$/i.test(word) && !existsSync(word);

  return argv.flatMap((arg, i) => {
    const next = argv[i + 1];
    switch (arg) {
      case '--resume-after':
      case '--start-after':
        return isWord(next) && !isNamespace(next) ? arg : [arg, BARE];
      case '--full-document':
      case '--before':
        return isWord(next) && (hasNamespace || spelledAs(next, FULL_DOCUMENT_MODES)) ? arg : [arg, BARE];
      default:
        return arg;
    }
  });
}
