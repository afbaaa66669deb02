import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { ROWS } from './rows/all.js';
import type { Row } from './rows/row.js';

const TARGET_NAMES = ['tesela', 'uri', 'postgres', 'mongodb'] as const;
export type TargetName = (typeof TARGET_NAMES)[number];

export interface Options {
  /** The first is the one that ratios are given for. */
  targets: TargetName[];
  /** A peer that was asked for by name must run; one that is merely a default may be missing. */
  targetsWereNamed: boolean;
  rows: Row[];
  seconds: number;
  scale: number;
  uri?: string;
  profileDirectory?: string;
  json: boolean;
}

export const USAGE = `Usage: npm run bench -- [flags]

  --only ROWS      Rows to run, separated by commas
  --targets NAMES  From ${TARGET_NAMES.join(', ')}; ratios are for the first (default: tesela,postgres,mongodb)
  --uri URI        Measure a running server, in a scratch database; alone, unless --targets names others too
  --seconds N      Measured time of each row, after a warm-up of half as long (default: 2)
  --scale N        Multiplies the size of the history, of the tables and of the crowds of streams (default: 1)
  --profile DIR    Write a CPU profile of Tesela under the one row that --only names
  --json           Print one JSON document instead of the table

Rows: ${ROWS.map(({ name }) => name).join(', ')}
The method is in docs/benchmarks.md.`;

const FLAGS = {
  only: { type: 'string' },
  targets: { type: 'string' },
  uri: { type: 'string' },
  seconds: { type: 'string', default: '2' },
  scale: { type: 'string', default: '1' },
  profile: { type: 'string' },
  json: { type: 'boolean', default: false },
  help: { type: 'boolean', short: 'h' },
} as const;

/** Gives nothing when help is asked for, and throws on bad usage. */
export function parseOptions(args: string[]): Options | undefined {
  const { values: flags } = parseArgs({ args, options: FLAGS });
  if (flags.help) return undefined;

  const named = flags.targets === undefined ? undefined : choose('--targets', flags.targets, TARGET_NAMES);
  const targets = named ?? defaultTargets(flags);
  if (flags.uri !== undefined && !targets.includes('uri')) targets.unshift('uri');
  if (flags.uri === undefined && targets.includes('uri')) throw new Error('the target uri needs --uri');

  const rowNames = ROWS.map(({ name }) => name);
  const wanted = flags.only === undefined ? rowNames : choose('--only', flags.only, rowNames);
  if (flags.profile !== undefined && (wanted.length !== 1 || !targets.includes('tesela'))) {
    throw new Error('--profile needs the target tesela and one row, as in --only insert');
  }

  return {
    targets,
    targetsWereNamed: named !== undefined,
    rows: ROWS.filter(({ name }) => wanted.includes(name)),
    seconds: positive('--seconds', flags.seconds),
    scale: positive('--scale', flags.scale),
    uri: flags.uri,
    // npm runs scripts in the project's root, and says here where the command was typed.
    profileDirectory: flags.profile && resolve(process.env.INIT_CWD ?? '', flags.profile),
    json: flags.json,
  };
}

function defaultTargets({ uri, profile }: { uri?: string; profile?: string }): TargetName[] {
  if (uri !== undefined) return ['uri'];
  return profile === undefined ? ['tesela', 'postgres', 'mongodb'] : ['tesela'];
}

function choose<Name extends string>(flag: string, list: string, known: readonly Name[]): Name[] {
  const chosen = list.split(',').map((typed) => {
    const name = known.find((candidate) => candidate === typed.trim().toLowerCase());
    if (!name) throw new Error(`${flag} does not know ${JSON.stringify(typed)}; choose from ${known.join(', ')}`);
    return name;
  });
  return [...new Set(chosen)];
}

function positive(flag: string, typed: string): number {
  const value = Number(typed);
  if (value > 0 && Number.isFinite(value)) return value;
  throw new Error(`${flag} takes a number above 0, not ${JSON.stringify(typed)}`);
}
