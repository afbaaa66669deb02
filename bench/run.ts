import { mkdirSync, mkdtempSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { type Interval, Meter } from './harness/meter.js';
import { hottestFunctions, trimProfile } from './harness/profile.js';
import { BUILD, executableIn, PROJECT_ROOT } from './harness/programs.js';
import { messageOf, type Scope } from './harness/scope.js';
import { withDeadline } from './harness/waiting.js';
import type { Options, Series, TargetName } from './options.js';
import { formatValue } from './report/markdown.js';
import type { Row } from './rows/row.js';
import { insert } from './rows/throughput.js';
import { startEtcd } from './servers/etcd.js';
import { attachToUri, startMongodb } from './servers/mongodb.js';
import { startPostgres } from './servers/postgres.js';
import { MissingPeer, type Target } from './servers/target.js';
import { startTesela } from './servers/tesela.js';
import { startTeselaCluster } from './servers/tesela-cluster.js';
import { NoEquivalent } from './stores/store.js';

export type Outcome =
  | { status: 'measured'; values: number[]; generatorLoad: number; intervals: Interval[] }
  | { status: 'no equivalent' | 'failed'; reason: string };

/** All that one target did in a series. */
export interface TargetRecord {
  name: TargetName;
  status: 'unused' | 'ran' | 'missing' | 'failed';
  /** Its description, or why it did not run. */
  detail: string;
  /** One for each run of the row. */
  outcomes: Map<Row, Outcome[]>;
}

/** One target's share of one run. */
interface Turn {
  record: TargetRecord;
  rows: Row[];
  clustered: boolean;
  run: number;
}

/** Beyond its measured time. Only a lost event or a hung server takes this long. */
const ROW_SLACK_MS = 180_000;

/** The targets take turns, run after run, so that a slow spell of the machine falls on all of them alike. */
export async function runSeries(root: Scope, series: Series, options: Options): Promise<TargetRecord[]> {
  const records = series.targets.map(
    (name): TargetRecord => ({ name, status: 'unused', detail: '', outcomes: new Map() }),
  );
  for (let run = 1; run <= options.runs; run++) {
    for (const [index, record] of records.entries()) {
      const rows = series.rows.filter(
        ({ alone, once }) => (!alone || index === 0 || record.name === 'baseline') && (!once || run === options.runs),
      );
      const isAble = record.status === 'unused' || record.status === 'ran';
      if (root.isOpen && isAble && rows.length > 0) {
        await takeTurn(root, { record, rows, clustered: series.clustered, run }, options);
      }
    }
  }
  return records;
}

/** Starts a target, runs the rows on it and stops it, so that no two targets ever share the machine. */
async function takeTurn(root: Scope, turn: Turn, options: Options): Promise<void> {
  const { record, rows, run } = turn;
  const { name, outcomes } = record;
  const tell = (news: string) => console.error(`run ${run} of ${options.runs}, ${name} ${news}`);
  try {
    BUILD.executable = executableIn(name === 'baseline' ? (options.baselineRoot as string) : PROJECT_ROOT);
    const profiles = name === 'tesela' ? createProfileDirectory(options, rows) : undefined;
    await root.within(async (scope) => {
      const target = await start(scope, turn, options, profiles);
      record.status = 'ran';
      record.detail = target.description;
      // Thrown away, so that the first row finds the server as warm as the later ones do.
      await runRow(scope, target, insert, options);
      for (const row of rows) {
        const outcome = await runRow(scope, target, row, options);
        if (!scope.isOpen) break;
        outcomes.set(row, [...(outcomes.get(row) ?? []), outcome]);
        tell(`${row.name}: ${summarize(row, outcome)}`);
      }
    });
    if (profiles) showProfiles(profiles, [...outcomes.values()].flat());
  } catch (error) {
    if (!root.isOpen) return;
    record.status = error instanceof MissingPeer ? 'missing' : 'failed';
    record.detail = messageOf(error);
    tell(`${record.status}: ${record.detail}`);
  }
}

function start(
  scope: Scope,
  { record: { name }, clustered }: Turn,
  options: Options,
  profiles?: string,
): Promise<Target> {
  switch (name) {
    case 'tesela':
    case 'tesela-auth':
    case 'baseline':
      return (clustered ? startTeselaCluster : startTesela)(scope, profiles, name === 'tesela-auth');
    case 'uri':
      return attachToUri(scope, options.uri ?? '');
    case 'postgres':
      return startPostgres(scope, clustered);
    case 'mongodb':
      return startMongodb(scope);
    case 'etcd':
      return startEtcd(scope);
  }
}

async function runRow(targetScope: Scope, target: Target, row: Row, { seconds, scale }: Options): Promise<Outcome> {
  const meter = new Meter(row.durationMs ?? seconds * 1000);
  const scaled = (count: number) => Math.ceil(count * scale);
  const limitMs =
    row.figures.length * (meter.warmUpMs + meter.durationMs) + (row.patienceMs ?? ROW_SLACK_MS) * Math.max(1, scale);
  try {
    const values = await targetScope.within((scope) =>
      withDeadline(row.measure({ target, meter, scope, targetScope, scaled }), limitMs, 'the row'),
    );
    return { status: 'measured', values, generatorLoad: meter.generatorLoad, intervals: meter.intervals };
  } catch (error) {
    return { status: error instanceof NoEquivalent ? 'no equivalent' : 'failed', reason: messageOf(error) };
  }
}

function summarize({ figures }: Row, outcome: Outcome): string {
  if (outcome.status !== 'measured') return `${outcome.status}: ${outcome.reason}`;
  const values = figures.map(({ label, unit }, index) => {
    const value = `${formatValue(outcome.values[index] ?? Number.NaN)} ${unit}`;
    return figures.length === 1 ? ` ${value}` : `\n  ${label}: ${value}`;
  });
  return `(load generator: ${Math.round(outcome.generatorLoad * 100)}% of a core)${values.join('')}`;
}

/** A new folder for each run, so that no earlier profile is mistaken for this one's. */
function createProfileDirectory({ profileDirectory }: Options, rows: Row[]): string | undefined {
  if (!profileDirectory) return undefined;
  mkdirSync(profileDirectory, { recursive: true });
  return mkdtempSync(join(profileDirectory, `${rows[0]?.name}-`));
}

function showProfiles(directory: string, outcomes: Outcome[]): void {
  const intervals = outcomes.flatMap((outcome) => (outcome.status === 'measured' ? outcome.intervals : []));
  const paths = readdirSync(directory).map((file) => join(directory, file));
  if (paths.length === 0) throw new Error('the node did not exit cleanly, so it wrote no profile');
  for (const path of paths) console.error(['', path, ...hottestFunctions(trimProfile(path, intervals))].join('\n'));
}
