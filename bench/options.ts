import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { CLUSTER_ROWS, ROWS, SCALING_ROWS } from './rows/all.js';
import type { Row } from './rows/row.js';
import { SOAK, soak } from './rows/soak.js';

const TARGET_NAMES = ['tesela', 'tesela-auth', 'uri', 'postgres', 'mongodb', 'etcd'] as const;
export type TargetName = (typeof TARGET_NAMES)[number];

export interface Options {
  /** The first is the one that ratios are given for. */
  targets: TargetName[];
  /** A peer that was asked for by name must run; one that is merely a default may be missing. */
  targetsWereNamed: boolean;
  clustered: boolean;
  rows: Row[];
  seconds: number;
  scale: number;
  uri?: string;
  profileDirectory?: string;
  json: boolean;
}

const namesOf = (rows: readonly Row[]) => rows.map(({ name }) => name);

export const USAGE = `Usage: npm run bench -- [flags]

  --only ROWS      Rows to run, separated by commas
  --targets NAMES  From ${TARGET_NAMES.join(', ')}; ratios are for the first
                   (default: tesela,postgres,mongodb, or tesela,etcd with three nodes)
  --uri URI        Measure a running server, in a scratch database; alone, unless --targets names others too
  --seconds N      Measured time of each row, after a warm-up of half as long (default: 2)
  --scale N        Multiplies the size of the history, of the tables and of the crowds of streams (default: 1)
  --nodes 1|3      With 3, Tesela is a cluster on this machine, and the cluster rows run too (default: 1)
  --soak DURATION  With three nodes, also sample etcd's memory and disk under full load, as in --soak 10m
  --profile DIR    Write a CPU profile of Tesela under the one row that --only names
  --json           Print one JSON document instead of the table

Rows: ${namesOf(ROWS).join(', ')}
Cluster rows: ${[...namesOf([...CLUSTER_ROWS, ...SCALING_ROWS]), SOAK].join(', ')}
The method is in docs/benchmarks.md.`;

const FLAGS = {
  only: { type: 'string' },
  targets: { type: 'string' },
  uri: { type: 'string' },
  seconds: { type: 'string', default: '2' },
  scale: { type: 'string', default: '1' },
  nodes: { type: 'string', default: '1' },
  soak: { type: 'string' },
  profile: { type: 'string' },
  json: { type: 'boolean', default: false },
  help: { type: 'boolean', short: 'h' },
} as const;

/** Gives nothing when help is asked for, and throws on bad usage. */
export function parseOptions(args: string[]): Options | undefined {
  const { values: flags } = parseArgs({ args, options: FLAGS });
  if (flags.help) return undefined;

  if (!['1', '3'].includes(flags.nodes)) throw new Error(`--nodes takes 1 or 3, not ${JSON.stringify(flags.nodes)}`);
  const clustered = flags.nodes === '3';
  if (flags.soak !== undefined && !clustered) throw new Error('--soak needs --nodes 3');

  const named = flags.targets === undefined ? undefined : choose('--targets', flags.targets, TARGET_NAMES);
  const targets = named ?? defaultTargets(flags, clustered);
  if (flags.uri !== undefined && !targets.includes('uri')) targets.unshift('uri');
  if (flags.uri === undefined && targets.includes('uri')) throw new Error('the target uri needs --uri');

  const offered = clustered ? [...ROWS, ...CLUSTER_ROWS] : [...ROWS];
  if (clustered && flags.only !== undefined) offered.push(...SCALING_ROWS);
  if (flags.soak !== undefined) offered.push(soak(durationMs('--soak', flags.soak)));
  const wanted = flags.only === undefined ? namesOf(offered) : choose('--only', flags.only, namesOf(offered));
  if (flags.soak !== undefined && !wanted.includes(SOAK)) wanted.push(SOAK);
  if (flags.profile !== undefined && (wanted.length !== 1 || !targets.includes('tesela'))) {
    throw new Error('--profile needs the target tesela and one row, as in --only insert');
  }

  return {
    targets,
    targetsWereNamed: named !== undefined,
    clustered,
    rows: offered.filter(({ name }) => wanted.includes(name)),
    seconds: positive('--seconds', flags.seconds),
    scale: positive('--scale', flags.scale),
    uri: flags.uri,
    // npm runs scripts in the project's root, and says here where the command was typed.
    profileDirectory: flags.profile && resolve(process.env.INIT_CWD ?? '', flags.profile),
    json: flags.json,
  };
}

function defaultTargets({ uri, profile }: { uri?: string; profile?: string }, clustered: boolean): TargetName[] {
  if (uri !== undefined) return ['uri'];
  if (profile !== undefined) return ['tesela'];
  return clustered ? ['tesela', 'etcd'] : ['tesela', 'postgres', 'mongodb'];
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

function durationMs(flag: string, typed: string): number {
  const [, amount, unit = ''] = /^(\d+) ?([smh])$/i.exec(typed.trim()) ?? [];
  const milliseconds = Number(amount) * 1000 * 60 ** 'smh'.indexOf(unit.toLowerCase());
  if (milliseconds > 0) return milliseconds;
  throw new Error(`${flag} takes a duration such as 90s, 10m or 1h, not ${JSON.stringify(typed)}`);
}
