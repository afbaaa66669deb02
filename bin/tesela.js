#!/usr/bin/env node
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { readInvocation, runCommand } from '../dist/cli/invocation.js';

const root = join(import.meta.dirname, '..');
const pjson = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));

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
