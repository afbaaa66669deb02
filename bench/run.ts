import { mkdirSync, mkdtempSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { type Interval, Meter } from './harness/meter.js';
import { hottestFunctions, trimProfile } from './harness/profile.js';
import { messageOf, type Scope } from './harness/scope.js';
import { withDeadline } from './harness/waiting.js';
import type { Options, TargetName } from './options.js';
import type { Row } from './rows/row.js';
import { insert } from './rows/throughput.js';
import { startEtcd } from './servers/etcd.js';
import { attachToUri, startMongodb } from './servers/mongodb.js';
import { startPostgres } from './servers/postgres.js';
import { MissingPeer, type Target } from './servers/target.js';
import { startTesela } from './servers/tesela.js';
import { startTeselaCluster } from './servers/tesela-cluster.js';
import { NoEquivalent } from './stores/store.js';
import { formatValue } from './table.js';

export type Outcome =
  | { status: 'measured'; values: number[]; generatorLoad: number; intervals: Interval[] }
  | { status: 'no equivalent' | 'failed'; reason: string };

export type TargetRun = { name: TargetName } & (
  | { status: 'ran'; description: string; outcomes: Map<Row, Outcome> }
  | { status: 'missing' | 'failed'; reason: string }
);

/** Beyond its measured time. Only a lost event or a hung server takes this long. */
const ROW_SLACK_MS = 180_000;

/** Starts a target, runs every row on it and stops it, so that no two targets ever share the machine. */
export async function runTarget(root: Scope, name: TargetName, options: Options): Promise<TargetRun> {
  const outcomes = new Map<Row, Outcome>();
  try {
    const profiles = name === 'tesela' ? createProfileDirectory(options) : undefined;
    const description = await root.within(async (scope) => {
      const target = await start(scope, name, options, profiles);
      // Thrown away, so that the first row finds the server as warm as the later ones do.
      await runRow(scope, target, insert, options);
      for (const row of options.rows) {
        const outcome = await runRow(scope, target, row, options);
        if (!scope.isOpen) break;
        outcomes.set(row, outcome);
        console.error(`${name} ${row.name}: ${summarize(row, outcome)}`);
      }
      return target.description;
    });
    if (profiles) showProfiles(profiles, [...outcomes.values()]);
    return { name, status: 'ran', description, outcomes };
  } catch (error) {
    return { name, status: error instanceof MissingPeer ? 'missing' : 'failed', reason: messageOf(error) };
  }
}

function start(scope: Scope, name: TargetName, options: Options, profiles?: string): Promise<Target> {
  switch (name) {
    case 'tesela':
    case 'tesela-auth':
      return (options.clustered ? startTeselaCluster : startTesela)(scope, profiles, name === 'tesela-auth');
    case 'uri':
      return attachToUri(scope, options.uri ?? '');
    case 'postgres':
      return startPostgres(scope);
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
  const values = outcome.values.map((value, index) => `${formatValue(value)} ${figures[index]?.unit}`);
  return `${values.join(', ')} (load generator: ${Math.round(outcome.generatorLoad * 100)}% of a core)`;
}

/** A new folder for each run, so that no earlier profile is mistaken for this one's. */
function createProfileDirectory({ profileDirectory, rows }: Options): string | undefined {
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
