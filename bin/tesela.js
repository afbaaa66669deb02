#!/usr/bin/env node
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { execute, settings } from '@oclif/core';

const root = join(import.meta.dirname, '..');
const pjson = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));

const typed = process.argv.slice(2);
const args = typed[0] === 'help' ? [...typed.slice(1), '--help'] : typed;

// oclif imports every command that it can find before it runs one, so it is shown only the one that was named.
// Completion is about them all.
const [name = ''] = args;
const target = pjson.oclif.commands;
if (
  name !== 'completion' &&
  /^[a-z]+$/.test(name) &&
  [name, `${name}.js`].some((entry) => existsSync(join(root, target, entry)))
) {
  pjson.oclif.commands = { strategy: 'pattern', target, globPatterns: [`${name}.js`, `${name}/*.js`] };
}

// Only the commands that open a data directory need SQLite.
if (['start', 'restore', 'recover'].includes(name) && !args.includes('--help')) {
  const { installSqlite } = await import('./install-sqlite.js');
  await installSqlite().catch((error) => {
    console.error(`Error: ${error.message}`);
    process.exit(1);
  });
}

// Commands always come from dist/, so oclif need not look for a TypeScript compiler.
settings.enableAutoTranspile = false;

await execute({ args, loadOptions: { root, pjson } });
