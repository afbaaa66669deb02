import { accessSync, constants, existsSync, realpathSync } from 'node:fs';
import { join, resolve, sep } from 'node:path';
import { readClusterFile } from '../../daemon/cluster/cluster-file.js';
import { checkDirectoryFormat, DataDirectory, LOCK_FILE, STATE_DIRECTORY } from '../../daemon/data-directory.js';
import { type Lock, lockFile } from '../../daemon/system/lock-file.js';
import { hasState } from '../../engine/cluster/catch-up.js';
import type { Source } from '../../engine/services/rebuild/node-copy.js';
import { Failure } from '../failure.js';
import { type NewCluster, rebuildFrom } from './rebuilding.js';

function survivorIn(dataDir: string): Source {
  checkDirectoryFormat(dataDir);
  const directory = join(dataDir, STATE_DIRECTORY);
  const node = readClusterFile(dataDir)?.nodeId;
  if (!hasState(directory)) {
    throw new Failure('failed', `${dataDir} holds no data of a node.`, "Name each survivor's whole data directory.");
  }
  if (!node) {
    const hint = 'A single node needs no recovery: start it. For a node of a cluster, copy its whole data directory.';
    throw new Failure('failed', `${dataDir} has no cluster/cluster.json.`, hint);
  }
  return { node, directory, isDisposable: false };
}

/** Keeps a survivor's node from starting during the recovery. A read-only directory needs no lock, since none can. */
function lockSurvivor(dataDir: string): Lock | undefined {
  const path = join(dataDir, LOCK_FILE);
  try {
    accessSync(path, constants.W_OK);
  } catch {
    return undefined;
  }
  const lock = lockFile(path);
  if (lock) return lock;
  throw new Failure('failed', `The node of ${dataDir} is running.`, 'Stop every survivor first.');
}

function realPathOf(directory: string): string {
  if (!existsSync(directory)) throw new Failure('failed', `There is no directory ${directory}.`);
  return realpathSync(directory);
}

/** Makes `dataDir` a single node of a new cluster, with all that the survivors have. It only reads them. */
export async function recover(
  survivorDirs: readonly string[],
  dataDir: string,
  interruption: AbortSignal,
): Promise<NewCluster> {
  const directories = [...new Set(survivorDirs.map(realPathOf))];
  const outer = directories.find((directory) => (resolve(dataDir) + sep).startsWith(directory + sep));
  if (outer) throw new Failure('usage', `${outer} is a survivor, which is left as it is.`, 'Name a new --data-dir.');
  const sources = directories.map(survivorIn);
  const locks: (Lock | undefined)[] = [];
  try {
    for (const directory of directories) locks.push(lockSurvivor(directory));
    return await DataDirectory.restore(dataDir, (statePath) => rebuildFrom(sources, statePath, interruption));
  } finally {
    for (const lock of locks) lock?.close();
  }
}
