// Runs the outside suites that Tesela passes, against one node and through a node of three that holds and leads nothing.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';
import { obtainEtcd } from '../scripts/etcd.js';
import { reservePorts } from '../scripts/ports.js';

const SUITES = '../shared';

/** The specification's tests of features that Tesela refuses by name. */
const UNSUPPORTED = ['timeseries-collection'];

/** The folders of `faults` whose cases start nodes of their own. `bounds` measures time, so it is run by hand. */
const FAULTS = ['cluster', 'compat', 'watch', 'writes'];

// They are not part of the project, so a clone may lack them all. If only some are missing, their runs fail.
if (!existsSync(SUITES)) {
  console.log(`NOT RUN: there is no ${SUITES}, so none of the outside suites was run.`);
  process.exit();
}

process.env.TESELA_ETCD = obtainEtcd();
const scratch = mkdtempSync(join(tmpdir(), 'tesela-suites-'));
const nodes = [];
const failedSuites = [];

const runNode = (...args) => promisify(execFile)(process.execPath, args, { maxBuffer: Infinity });

async function start(...flags) {
  const common = ['--data-dir', join(scratch, `${nodes.length}`), '--port=0', '--test-commands', '--log-level=error'];
  const node = spawn('bin/tesela.js', ['start', ...common, ...flags], { stdio: ['ignore', 'pipe', 'inherit'] });
  nodes.push({ node, exited: once(node, 'exit') });
  for await (const uri of createInterface(node.stdout)) return uri;
  throw new Error('a node did not start');
}

/** Several run at once, so each one's output is printed whole when it ends. */
async function runSuite(title, runner, ...args) {
  const { stdout, stderr } = await runNode(join(SUITES, runner, 'run.mjs'), ...args).catch((error) => {
    failedSuites.push(title);
    return error;
  });
  console.log(`# ${title}\n${stdout}${stderr}`);
}

/** @param specPrefix Which of the specification's tests are run. */
async function runAgainst(target, uri, specPrefix = '') {
  const supported = `^(?!.*(${UNSUPPORTED.join('|')}))`;
  await runSuite(`conformance, ${target}`, 'conformance', '--uri', uri, '--only', supported);
  // These cases have the form of the conformance suite's, and use its runner.
  await runSuite(`text-and-geo, ${target}`, 'conformance', '--uri', uri, '--dir', join(SUITES, 'text-and-geo'));
  await runSuite(`spec, ${target}`, 'spec', '--uri', uri, '--only', supported + specPrefix);
}

async function runOnOneNode() {
  await runAgainst('one node', await start());
}

async function runOnThreeNodes() {
  const founder = await start('--cluster', ...(await reservePorts()));
  const tesela = async (...args) => (await runNode('bin/tesela.js', ...args, '--uri', founder)).stdout.trim();
  const add = async (...flags) => start('--join', await tesela('node', 'invite'), ...(await reservePorts()), ...flags);
  await add();
  const gateway = await add('--avoid-storing');
  // So that not even the other two hold everything.
  await tesela('config', 'set', 'replicas', '1', '--yes');
  await tesela('config', 'set', 'range-size', '64KiB');
  await runAgainst('three nodes', gateway, 'change-streams/');
}

/**
 * One run for each folder, because the runner fails if it finds no case, and so an empty folder cannot pass. They take
 * turns, since a case draws its ports without looking whether they are free.
 */
async function runFaults() {
  for (const folder of FAULTS) await runSuite(`faults/${folder}`, 'faults', `^${folder}/`);
}

const outcomes = await Promise.allSettled([runFaults(), runOnOneNode(), runOnThreeNodes()]);
for (const { node } of nodes) node.kill('SIGKILL');
await Promise.all(nodes.map(({ exited }) => exited));
rmSync(scratch, { recursive: true, force: true, maxRetries: 5 });

for (const { status, reason } of outcomes) if (status === 'rejected') throw reason;
console.log(failedSuites.length > 0 ? `FAILED: ${failedSuites.join('; ')}.` : 'Every outside suite passed.');
process.exitCode = failedSuites.length > 0 ? 1 : 0;
