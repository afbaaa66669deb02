// Finds a program that the tests need, or unpacks Debian's into .cache. It never changes the system.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';

/** The path of the program on `PATH`, or else of the one from that Debian package. Throws if none can be had. */
export function obtainProgram(name, packageName) {
  const cached = join(import.meta.dirname, '../.cache', name, name);
  const installed = process.env.PATH.split(delimiter).map((directory) => join(directory, name));
  return [...installed, cached].find(existsSync) ?? unpack(name, packageName, cached);
}

function unpack(name, packageName, destination) {
  mkdirSync(dirname(destination), { recursive: true });
  const scratch = mkdtempSync(`${destination}-download-`);
  const run = (program, ...args) => execFileSync(program, args, { cwd: scratch, stdio: 'pipe' });
  try {
    // Package lists of our own: the system's may be empty or stale, and only root may refresh them.
    mkdirSync(join(scratch, 'lists/partial'), { recursive: true });
    const settings = [`Dir::State::Lists=${scratch}/lists`, `Dir::Cache=${scratch}`].flatMap((set) => ['-o', set]);
    run('apt-get', ...settings, 'update');
    run('apt-get', ...settings, 'download', packageName);
    const archive = readdirSync(scratch).find((file) => file.endsWith('.deb'));
    run('dpkg', '-x', archive, 'unpacked');
    // A rename, so that two runs at once never see half a file.
    renameSync(join(scratch, 'unpacked/usr/bin', name), destination);
    return destination;
  } catch (cause) {
    throw new Error(`Could not download ${name} with apt-get. Put it on PATH.`, { cause });
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}
