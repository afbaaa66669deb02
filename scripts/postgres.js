import { existsSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { findOnPath, obtainPackage } from './debian.js';

/** The programs of the newest PostgreSQL server under a root that is laid out as Debian's. */
function programsUnder(root) {
  const parent = join(root, 'usr/lib/postgresql');
  const versions = existsSync(parent) ? readdirSync(parent).sort((a, b) => b - a) : [];
  return versions.map((version) => join(parent, version, 'bin')).find((folder) => existsSync(join(folder, 'initdb')));
}

/** The folder of a PostgreSQL server's programs, installed or else Debian's, and the environment to run them in. */
export function obtainPostgres() {
  const initdb = findOnPath('initdb');
  const installed = initdb ? dirname(initdb) : programsUnder('/');
  if (installed) return { directory: installed, env: {} };
  const { root, env } = obtainPackage('postgresql');
  return { directory: programsUnder(root), env };
}
