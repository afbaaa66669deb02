// Installs the dependencies unless they are as new as the lockfile, so that one command works on a fresh clone.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { statSync } from 'node:fs';
import { installSqlite, withProgress } from '../bin/install-sqlite.js';

const modifiedMs = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

async function installDependencies() {
  console.error('Installing the dependencies.');
  // Only SQLite needs its install script, which is run below, where its progress and its errors can be shown.
  const flags = ['--include=dev', '--ignore-scripts', '--loglevel=warn'];
  const npm = spawn(process.execPath, [process.env.npm_execpath, 'ci', ...flags], { stdio: ['ignore', 2, 2] });
  const [code] = await withProgress('installing the dependencies', once(npm, 'close'));
  if (code !== 0) throw new Error('npm could not install the dependencies, for the reason that it gives above.');
}

try {
  if (modifiedMs('node_modules/.package-lock.json') < modifiedMs('package-lock.json')) await installDependencies();
  await installSqlite();
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}
