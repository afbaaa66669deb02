import { cpSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { scratchDirectory } from '../support/node.js';
import { Run } from './run.js';

const MODULE = 'build/Release/better_sqlite3.node';
const COPY_MODULE = `mkdir -p build/Release && cp '${resolve('node_modules/better-sqlite3', MODULE)}' ${MODULE}`;

/** An installation whose SQLite has this install script, and so need not be compiled. Returns what checks it. */
function installation(script, module) {
  const root = scratchDirectory();
  onTestFinished(() => rmSync(root, { recursive: true }));
  const home = join(root, 'node_modules/better-sqlite3');
  mkdirSync(dirname(join(home, MODULE)), { recursive: true });
  writeFileSync(join(home, 'package.json'), JSON.stringify({ name: 'better-sqlite3', scripts: { install: script } }));
  if (module) writeFileSync(join(home, MODULE), module);
  cpSync('bin/install-sqlite.js', join(root, 'install-sqlite.mjs'));
  const program = "await (await import('./install-sqlite.mjs')).installSqlite()";
  return { root, check: () => new Run(process.execPath, ['--input-type=module', '-e', program], { cwd: root }).ended };
}

test.each([
  ['that npm skipped', undefined, 'has not been installed'],
  ['that does not load', 'not a library', 'another system or release of Node.js'],
])('a module %s is installed once, by processes that start together', async (_, module, reason) => {
  const { root, check } = installation(COPY_MODULE, module);
  const runs = await Promise.all([check(), check()]);

  expect(runs.map(({ code }) => code)).toEqual([0, 0]);
  expect(runs.map(({ stderr }) => stderr).join('')).toContain(reason);
  expect(await check()).toEqual({ code: 0, stdout: '', stderr: '' });
  expect(readdirSync(join(root, 'node_modules'))).toEqual(['better-sqlite3']);
});

test('a failure shows its cause, and what compiling needs', async () => {
  const { code, stderr } = await installation('echo "gyp ERR! stack Error: not found: $0" >&2; exit 1').check();

  expect(code).toBe(1);
  expect(stderr).toMatch(/Could not download or compile SQLite[\s\S]*not found: .*sh[\s\S]*Python 3, make/);
});
