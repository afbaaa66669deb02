// The package's entry point. It is CommonJS, so that test runners which cannot import an ES module can load it too.
import childProcess = require('node:child_process');
import fs = require('node:fs');
import path = require('node:path');

import type { StartOptions, TeselaNode } from '../../types/index.cjs';
import type { Report } from './messages.cjs';

const NODE_SCRIPT = path.join(__dirname, '../../bin/library-node.js');

const LOG_LEVELS: readonly unknown[] = ['debug', 'info', 'warn', 'error', 'silent'];

/** What each option must be, and the test of that. Callers in JavaScript have no compiler to check them. */
const OPTIONS = new Map<string, readonly [string, (value: unknown) => boolean]>([
  ['dataDir', ['a path', (value) => typeof value === 'string' && value !== '']],
  ['port', ['a whole number from 0 to 65535', (value) => typeof value === 'number' && (value & 0xffff) === value]],
  ['logLevel', [`one of ${LOG_LEVELS.join(', ')}`, (value) => LOG_LEVELS.includes(value)]],
  ['testCommands', ['true or false', (value) => typeof value === 'boolean']],
]);

function checkOptions(options: StartOptions): void {
  if (typeof options !== 'object') throw new TypeError('start takes an object of options, such as { port: 27018 }.');
  for (const [name, value] of Object.entries(options)) {
    const [expected, isValid] = OPTIONS.get(name) ?? [];
    if (!isValid) throw new TypeError(`start has no option ${name}. It has ${[...OPTIONS.keys()].join(', ')}.`);
    if (value !== undefined && !isValid(value)) throw new TypeError(`The option ${name} must be ${expected}.`);
  }
}

async function start(options: StartOptions = {}): Promise<TeselaNode> {
  checkOptions(options);
  const child = childProcess.fork(NODE_SCRIPT, [JSON.stringify(options)], {
    // In its own process group, it outlives a kill of its parent's group for long enough to remove its files.
    detached: true,
    stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
    // The loaders, debugger and heap size of a test runner are not meant for the node.
    execArgv: [],
    env: { ...process.env, NODE_OPTIONS: undefined },
  });
  const exited = new Promise<string | number | null>((resolve) => {
    child.once('exit', (code, signal) => resolve(code ?? signal));
  });
  const report = await new Promise<Report>((resolve, reject) => {
    child.once('message', resolve).once('error', reject);
    child.once('disconnect', () => exited.then((how) => resolve({ error: `Its process ended with ${how}.` })));
  });
  if ('error' in report) {
    await exited;
    throw new Error(`Tesela did not start. ${report.error}`);
  }

  const { uri, dataDir } = report;
  // The node removes its scratch directory itself, unless it is killed.
  const ended = exited.then(() => {
    if (options.dataDir === undefined) fs.rmSync(dataDir, { recursive: true, force: true });
  });
  child.unref();
  child.channel?.unref();
  return {
    uri,
    port: Number(new URL(uri).port),
    dataDir,
    pid: child.pid as number,
    stop() {
      child.ref();
      if (child.connected) child.disconnect();
      return ended;
    },
  };
}

export = { start };
