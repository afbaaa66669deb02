// Installs the dependencies unless they are as new as the lockfile, so that one command works on a fresh clone.
import { execFileSync } from 'node:child_process';
import { statSync } from 'node:fs';

const modifiedMs = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

if (modifiedMs('node_modules/.package-lock.json') < modifiedMs('package-lock.json')) {
  execFileSync(process.execPath, [process.env.npm_execpath, 'ci', '--include=dev'], { stdio: ['ignore', 2, 2] });
}
