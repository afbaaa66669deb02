import {
  closeSync,
  existsSync,
  fsyncSync,
  lstatSync,
  mkdirSync,
  mkdtempSync,
  openSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { getAsset, getRawAsset } from 'node:sea';

// The files inside the single executable. The system runs a program, or loads a native module, only from a file of its
// own, so each is written to a cache when it is first needed.

/** The asset that has the digest of each other one, by its name. */
const DIGESTS = 'digests.json';

/** The path of an embedded file. Its folder is named for its content, so releases never share one by mistake. */
export function unpack(name: string): string {
  const digests: Record<string, string> = JSON.parse(getAsset(DIGESTS, 'utf8'));
  const problems: string[] = [];
  for (const cache of cacheDirectories()) {
    try {
      makePrivateDirectory(cache);
      const path = join(cache, digests[name] as string, basename(name));
      if (!existsSync(path)) write(name, join(cache, digests[name] as string));
      return path;
    } catch (error) {
      problems.push((error as Error).message);
    }
  }
  throw new Error(`Cannot unpack ${name} (${problems.join('; ')}). Set XDG_CACHE_HOME to a writable directory.`);
}

export function loadNativeModule(name: string): unknown {
  const [module, path] = [{ exports: {} }, unpack(name)];
  try {
    process.dlopen(module, path);
  } catch (error) {
    throw new Error(`${(error as Error).message}. If that disk is mounted noexec, set XDG_CACHE_HOME to another.`);
  }
  return module.exports;
}

/** The user of a service or a container often has no home that it may write to. */
function cacheDirectories(): string[] {
  const { XDG_CACHE_HOME, HOME } = process.env;
  const caches = XDG_CACHE_HOME || (HOME && join(HOME, '.cache'));
  return [...(caches ? [join(caches, 'tesela')] : []), join(tmpdir(), `tesela-cache-${process.getuid?.()}`)];
}

/** What is in it gets run, so nobody else may be able to put anything there. */
function makePrivateDirectory(path: string): void {
  mkdirSync(path, { recursive: true, mode: 0o700 });
  const { uid, mode } = lstatSync(path);
  if (uid !== process.getuid?.() || mode & 0o022) throw new Error(`others can write to ${path}`);
}

/** Syncs and then renames it, so that neither a crash nor another process that does the same leaves half a file. */
function write(name: string, folder: string): void {
  mkdirSync(folder, { recursive: true });
  const staging = mkdtempSync(join(folder, 'unpacking-'));
  try {
    const descriptor = openSync(join(staging, 'file'), 'w', 0o700);
    try {
      writeFileSync(descriptor, new Uint8Array(getRawAsset(name) as ArrayBuffer));
      fsyncSync(descriptor);
    } finally {
      closeSync(descriptor);
    }
    renameSync(join(staging, 'file'), join(folder, basename(name)));
  } finally {
    rmSync(staging, { recursive: true });
  }
}
