// Finds a program that the tests need, or unpacks Debian's into .cache. It never changes the system.
import { execFileSync } from 'node:child_process';
import { chmodSync, existsSync, mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';

const CACHE = join(import.meta.dirname, '../.cache');

export const findOnPath = (name) =>
  process.env.PATH.split(delimiter)
    .map((directory) => join(directory, name))
    .find(existsSync);

/** The path of the program on `PATH`, or else of the one from that Debian package. Throws if none can be had. */
export function obtainProgram(name, packageName) {
  return findOnPath(name) ?? unpack(join(CACHE, name, name), ['download', packageName], join('usr/bin', name));
}

/**
 * For a program that needs more than its executable: the root of a Debian package, unpacked together with the packages
 * that it depends on and the system lacks, and the environment in which its programs find their libraries.
 */
export function obtainPackage(packageName) {
  const flags = ['--download-only', '--reinstall', '--no-install-recommends', '--yes', '-o', 'Debug::NoLocking=1'];
  const root = unpack(join(CACHE, packageName, 'root'), ['install', ...flags, packageName], '.');
  const libraries = ['usr/lib', 'lib']
    .map((folder) => join(root, folder))
    .filter(existsSync)
    .flatMap((folder) => readdirSync(folder).map((name) => join(folder, name)))
    .filter((folder) => folder.includes('-linux-'));
  return { root, env: { LD_LIBRARY_PATH: libraries.join(delimiter) } };
}

/** Unless it is there already, fills `destination` with one path out of the packages that apt-get fetches. */
function unpack(destination, aptArgs, path) {
  if (existsSync(destination)) return destination;
  mkdirSync(dirname(destination), { recursive: true });
  const scratch = mkdtempSync(`${destination}-download-`);
  const archives = join(scratch, 'archives');
  const run = (program, ...args) => execFileSync(program, args, { cwd: archives, stdio: 'pipe' });
  try {
    // Package lists of our own: the system's may be empty or stale, and only root may refresh them.
    for (const folder of ['lists', 'archives']) mkdirSync(join(scratch, folder, 'partial'), { recursive: true });
    const settings = [`Dir::State::Lists=${scratch}/lists`, `Dir::Cache=${scratch}`].flatMap((set) => ['-o', set]);
    run('apt-get', ...settings, 'update');
    run('apt-get', ...settings, ...aptArgs);
    for (const file of readdirSync(archives)) if (file.endsWith('.deb')) run('dpkg', '-x', file, '../unpacked');
    chmodSync(join(scratch, 'unpacked'), 0o755);
    // A rename, so that two runs at once never see half of it.
    renameSync(join(scratch, 'unpacked', path), destination);
  } catch (cause) {
    if (!existsSync(destination)) {
      throw new Error(`Could not download ${aptArgs.at(-1)} with apt-get. Install it.`, { cause });
    }
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
  return destination;
}
