#!/usr/bin/env node
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const root = join(import.meta.dirname, '..');
const pjson = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));

// Only a clone can lack its build. `npm install --global .` links one, and under npm 12 does not build it.
if (!existsSync(join(root, 'dist'))) {
  console.error(`Tesela has not been built. Building it now, in ${root}.`);
  const { status, error } = spawnSync('npm', ['run', '--silent', 'setup'], { cwd: root, stdio: ['ignore', 2, 2] });
  if (error) console.error(`Error: Cannot build Tesela without npm (${error.message}).`);
  if (status !== 0) process.exit(1);
}
const { readInvocation, runCommand } = await import('../dist/cli/invocation.js');

const target = pjson.oclif.commands;
const invocation = readInvocation((name) =>
  [name, `${name}.js`].some((entry) => existsSync(join(root, target, entry))),
);
const { name, args } = invocation;
if (name) pjson.oclif.commands = { strategy: 'pattern', target, globPatterns: [`${name}.js`, `${name}/*.js`] };

// Only the commands that open a data directory need SQLite.
if (['start', 'restore', 'recover'].includes(name) && !args.includes('--help')) {
  const { installSqlite } = await import('./install-sqlite.js');
  await installSqlite().catch((error) => {
    console.error(`Error: ${error.message}`);
    process.exit(1);
  });
}

await runCommand(invocation, root, pjson);
