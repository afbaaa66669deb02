import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { GOAL_ROWS } from './goals.js';
import { executableIn } from './harness/programs.js';
import { CLUSTER_ROWS, GROUPS, ROWS, SCALING_ROWS } from './rows/all.js';
import { REPLICATED_ROWS } from './rows/replicated.js';
import type { Row } from './rows/row.js';
import { soak } from './rows/soak.js';

const TARGET_NAMES = ['tesela', 'tesela-auth', 'baseline', 'uri', 'postgres', 'mongodb', 'etcd'] as const;
export type TargetName = (typeof TARGET_NAMES)[number];

/** Rows, and the targets that run them side by side. */
export interface Series {
  /** The first is the one that ratios and goals are for. */
  targets: TargetName[];
  /** Whether Tesela is a cluster, and PostgreSQL has standbys. */
  clustered: boolean;
  rows: Row[];
}

export interface Options {
  series: Series[];
  /** A peer that was asked for by name must run; one that is merely a default may be missing. */
  targetsWereNamed: boolean;
  runs: number;
  seconds: number;
  scale: number;
  uri?: string;
  /** A built checkout of another commit. */
  baselineRoot?: string;
  profileDirectory?: string;
  chartFile?: string;
  json: boolean;
}

const ROW_SETS: Readonly<Record<string, readonly Row[]>> = { goals: GOAL_ROWS, ...GROUPS };

const namesOf = (rows: readonly Row[]) => rows.map(({ name }) => name);

export const USAGE = `Usage: npm run bench -- [flags]

With no flags it runs the rows that have a goal.

  --only NAMES     Rows or groups to run, separated by commas
  --all            Every row but the scaling group and the soak
  --targets NAMES  From ${TARGET_NAMES.join(', ')}; ratios are for the first
                   (default: tesela,postgres,mongodb, or tesela,etcd for the cluster's rows)
  --uri URI        Measure a running server, in a scratch database; alone, unless --targets names others too
  --against DIR    Compare with the build in another checkout, as the target baseline, instead of the usual peers
  --runs N         How many times the targets take turns; a goal must hold in the worst turn (default: 5)
  --seconds N      Measured time of each row, after a warm-up of half as long (default: 2)
  --scale N        Multiplies the size of the history, of the tables and of the crowds of streams (default: 1)
  --nodes 1|3      With 3, Tesela is a cluster on this machine, and the cluster group runs too (default: 1)
  --soak DURATION  With three nodes, also sample etcd's memory and disk under full load, as in --soak 10m
  --profile DIR    Write a CPU profile of Tesela under one run of the one row that --only names
  --chart FILE     Draw the ratios to PostgreSQL as an SVG
  --json           Print one JSON document instead of the tables

Groups:
${Object.entries(ROW_SETS)
  .map(([name, rows]) => `  ${name}: ${name === 'shapes' ? 'the rows of every shape below' : namesOf(rows).join(', ')}`)
  .join('\n')}

The method is in docs/internals/benchmarks.md.`;

const FLAGS = {
  only: { type: 'string' },
  all: { type: 'boolean', default: false },
  targets: { type: 'string' },
  runs: { type: 'string' },
  chart: { type: 'string' },
  uri: { type: 'string' },
  against: { type: 'string' },
  seconds: { type: 'string', default: '2' },
  scale: { type: 'string', default: '1' },
  nodes: { type: 'string', default: '1' },
  soak: { type: 'string' },
  profile: { type: 'string' },
  json: { type: 'boolean', default: false },
  help: { type: 'boolean', short: 'h' },
} as const;

const parseFlags = (args: string[]) => parseArgs({ args, options: FLAGS }).values;
type Flags = ReturnType<typeof parseFlags>;

/** Gives nothing when help is asked for, and throws on bad usage. */
export function parseOptions(args: string[]): Options | undefined {
  const flags = parseFlags(args);
  if (flags.help) return undefined;

  const series = planSeries(flags);
  const runs = positive('--runs', flags.runs ?? (flags.profile === undefined ? '5' : '1'));
  if (!Number.isInteger(runs)) throw new Error(`--runs takes a whole number, not ${JSON.stringify(flags.runs)}`);
  const isOneRow = series.flatMap(({ rows }) => rows).length === 1;
  if (flags.profile !== undefined && !(isOneRow && runs === 1 && series[0]?.targets.includes('tesela'))) {
    throw new Error('--profile needs the target tesela and one row, run once, as in --only insert');
  }
  if (flags.chart !== undefined && !series.some(({ targets }) => targets.indexOf('postgres') > 0)) {
    throw new Error('--chart needs postgres among the peers');
  }

  // npm runs scripts in the project's root, and says here where the command was typed.
  const asTyped = (path: string | undefined) => path && resolve(process.env.INIT_CWD ?? '', path);
  const baselineRoot = asTyped(flags.against);
  if (baselineRoot && ![executableIn(baselineRoot), join(baselineRoot, 'dist')].every(existsSync)) {
    throw new Error(`--against takes a checkout of Tesela that has been built, and ${baselineRoot} is none`);
  }
  return {
    series,
    baselineRoot,
    targetsWereNamed: flags.targets !== undefined,
    runs,
    seconds: positive('--seconds', flags.seconds),
    scale: positive('--scale', flags.scale),
    uri: flags.uri,
    profileDirectory: asTyped(flags.profile),
    chartFile: asTyped(flags.chart),
    json: flags.json,
  };
}

/** The rows that only a cluster can run have a series of their own, whatever the others run on. */
function planSeries(flags: Flags): Series[] {
  if (!['1', '3'].includes(flags.nodes)) throw new Error(`--nodes takes 1 or 3, not ${JSON.stringify(flags.nodes)}`);
  const clustered = flags.nodes === '3';
  if (flags.soak !== undefined && !clustered) throw new Error('--soak needs --nodes 3');
  const soaking = flags.soak === undefined ? [] : [soak(durationMs('--soak', flags.soak))];
  const clusterRows = [...CLUSTER_ROWS, ...SCALING_ROWS, ...soaking];

  const wanted = new Set([...chooseRows(flags, clustered, [...ROWS, ...REPLICATED_ROWS, ...clusterRows]), ...soaking]);
  const isWanted = (row: Row) => wanted.has(row);
  return [
    { targets: chooseTargets(flags, clustered ? [] : ['postgres', 'mongodb']), clustered, rows: ROWS.filter(isWanted) },
    { targets: chooseTargets(flags, ['postgres']), clustered: true, rows: REPLICATED_ROWS.filter(isWanted) },
    { targets: chooseTargets(flags, ['etcd']), clustered: true, rows: clusterRows.filter(isWanted) },
  ].filter(({ rows }) => rows.length > 0);
}

function chooseRows({ only, all }: Flags, clustered: boolean, offered: Row[]): readonly Row[] {
  if (only === undefined)
    return [...(all ? [...ROWS, ...REPLICATED_ROWS] : GOAL_ROWS), ...(all || clustered ? CLUSTER_ROWS : [])];
  if (all) throw new Error('--all and --only cannot be used together');
  const names = choose('--only', only, [...Object.keys(ROW_SETS), ...namesOf(offered)]);
  return names.flatMap((name) => ROW_SETS[name] ?? offered.filter((row) => row.name === name));
}

function chooseTargets(flags: Flags, usualPeers: TargetName[]): TargetName[] {
  const chosen = chooseOtherTargets(flags, flags.against === undefined ? usualPeers : []);
  if (flags.against !== undefined) return [...new Set<TargetName>([...chosen, 'baseline'])];
  if (chosen.includes('baseline')) throw new Error('the target baseline needs --against');
  return chosen;
}

function chooseOtherTargets({ targets, uri, profile }: Flags, usualPeers: TargetName[]): TargetName[] {
  if (targets === undefined)
    return uri === undefined ? ['tesela', ...(profile === undefined ? usualPeers : [])] : ['uri'];
  const named = choose('--targets', targets, TARGET_NAMES);
  if (uri === undefined && named.includes('uri')) throw new Error('the target uri needs --uri');
  return uri === undefined || named.includes('uri') ? named : ['uri', ...named];
}

function choose<Name extends string>(flag: string, list: string, known: readonly Name[]): Name[] {
  const chosen = list.split(',').map((typed) => {
    const name = known.find((candidate) => candidate === typed.trim().toLowerCase());
    if (!name) throw new Error(`${flag} does not know ${JSON.stringify(typed)}`);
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
