// Finds an etcd for the tests and the benchmark, or unpacks Debian's into .cache. It never changes the system.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';

const CACHED = join(import.meta.dirname, '../.cache/etcd/etcd');

/** The path of an etcd executable: `TESELA_ETCD`, the one on `PATH`, or Debian's. Throws if none can be had. */
export function obtainEtcd() {
  if (process.env.TESELA_ETCD) return process.env.TESELA_ETCD;
  const installed = process.env.PATH.split(delimiter).map((directory) => join(directory, 'etcd'));
  return [...installed, CACHED].find(existsSync) ?? unpackDebianPackage();
}

function unpackDebianPackage() {
  mkdirSync(dirname(CACHED), { recursive: true });
  const scratch = mkdtempSync(`${CACHED}-download-`);
  const run = (program, ...args) => execFileSync(program, args, { cwd: scratch, stdio: 'pipe' });
  try {
    // Package lists of our own: the system's may be empty or stale, and only root may refresh them.
    mkdirSync(join(scratch, 'lists/partial'), { recursive: true });
    const settings = [`Dir::State::Lists=${scratch}/lists`, `Dir::Cache=${scratch}`].flatMap((set) => ['-o', set]);
    run('apt-get', ...settings, 'update');
    run('apt-get', ...settings, 'download', 'etcd-server');
    const archive = readdirSync(scratch).find((name) => name.endsWith('.deb'));
    run('dpkg', '-x', archive, 'unpacked');
    // A rename, so that two runs at once never see half a file.
    renameSync(join(scratch, 'unpacked/usr/bin/etcd'), CACHED);
    return CACHED;
  } catch (cause) {
    throw new Error('Could not download etcd with apt-get. Put etcd on PATH, or name it in TESELA_ETCD.', { cause });
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}
