// Runs the outside suites that Tesela passes, against one node and through a node of three that holds and leads nothing.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { obtainEtcd } from '../scripts/etcd.js';

const SUITES = '../shared';

/** The specification's tests of features that Tesela refuses by name. */
const UNSUPPORTED = ['timeseries-collection'];

/** The folders of `faults` whose cases start nodes of their own. `bounds` measures time, so it is run by hand. */
const FAULTS = ['cluster', 'compat', 'watch', 'writes'];

const nodes = [];

async function start(...flags) {
  const args = [
    'start',
    '--data-dir',
    join(scratch, `${nodes.length}`),
    '--port',
    '0',
    '--test-commands',
    '--log-level',
    'error',
  ];
  const env = { ...process.env, TESELA_ETCD: obtainEtcd() };
  const node = spawn('bin/tesela.js', [...args, ...flags], { stdio: ['ignore', 'pipe', 'inherit'], env });
  nodes.push({ node, exited: once(node, 'exit') });
  for await (const uri of createInterface(node.stdout)) return uri;
  throw new Error('a node did not start');
}

function run(suite, uri, prefix = '') {
  const only = `^(?!.*(${UNSUPPORTED.join('|')}))${prefix}`;
  execFileSync(process.execPath, [join(SUITES, suite, 'run.mjs'), '--uri', uri, '--only', only], { stdio: 'inherit' });
}

/** These cases have the form of the conformance suite's, and use its runner. */
function runSearches(uri) {
  const args = [join(SUITES, 'conformance/run.mjs'), '--uri', uri, '--dir', join(SUITES, 'text-and-geo')];
  execFileSync(process.execPath, args, { stdio: 'inherit' });
}

/** One run for each folder, because the runner fails if it finds no case, and so an empty folder cannot pass. */
function runFaults() {
  const env = { ...process.env, TESELA_ETCD: obtainEtcd() };
  for (const folder of FAULTS) {
    execFileSync(process.execPath, [join(SUITES, 'faults/run.mjs'), `^${folder}/`], { stdio: 'inherit', env });
  }
}

// They are not part of the project, so a clone may lack them all. If only some are missing, their runs fail.
if (!existsSync(SUITES)) {
  console.log(
    `NOT RUN: there is no ${SUITES}, so none of the outside suites was run. Only the project's own tests were.`,
  );
  process.exit();
}

runFaults();

const scratch = mkdtempSync(join(tmpdir(), 'tesela-suites-'));
try {
  const single = await start();
  run('conformance', single);
  runSearches(single);
  run('spec', single);

  const founder = await start('--cluster');
  const tesela = (...args) => execFileSync('bin/tesela.js', [...args, '--uri', founder], { encoding: 'utf8' }).trim();
  await start('--join', tesela('node', 'invite'));
  const gateway = await start('--join', tesela('node', 'invite'), '--avoid-storing');
  // So that not even the other two hold everything.
  tesela('config', 'set', 'replicas', '1', '--yes');
  tesela('config', 'set', 'range-size', '64KiB');
  run('conformance', gateway);
  runSearches(gateway);
  run('spec', gateway, 'change-streams/');
} finally {
  for (const { node } of nodes) node.kill('SIGKILL');
  await Promise.all(nodes.map(({ exited }) => exited));
  rmSync(scratch, { recursive: true, force: true, maxRetries: 5 });
}
