import { execFile } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { etcdPidOf } from '../../support/cluster.js';

/** By how much a figure may rise without having grown: garbage, a range that has moved in, or one more file of etcd's log. */
const NOISE = { memoryMiB: 48, files: 24, diskMiB: 32, etcdMemoryMiB: 48, etcdFiles: 24, etcdDiskMiB: 80 };
/** What grows at a steady rate from nothing rises by half from the second third of a run to the last. */
const RISE_MAX = 0.2;

const filesOf = (pid) => readdirSync(`/proc/${pid}/fd`).length;
const residentMiB = (pid) => Math.round(/VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1] / 1024);

/** etcd keeps an empty file ready for its log, under these two names by turns. A kill can leave it with both. */
const SPARE_LOG_FILES = '*/wal/[01].tmp';

/** `du` complains of files that go while it counts, and still gives the sum. */
const diskMiB = (directory) =>
  new Promise((resolve) => {
    const flags = ['-sm', `--exclude=${SPARE_LOG_FILES}`];
    execFile('du', [...flags, directory], (_, output) => resolve(Number.parseInt(output, 10)));
  });

export const usageOfProcess = ({ pid }) => ({ memoryMiB: residentMiB(pid), files: filesOf(pid) });

/** What a node and its etcd member use now. */
export async function usageOfNode(node) {
  return {
    ...usageOfProcess(node.process),
    diskMiB: await diskMiB(join(node.dataDir, 'state')),
    etcdMemoryMiB: residentMiB(etcdPidOf(node)),
    etcdFiles: filesOf(etcdPidOf(node)),
    etcdDiskMiB: await diskMiB(join(node.dataDir, 'etcd')),
  };
}

/**
 * The greatest value of each figure of each process, in each of several equal parts of the run.
 *
 * @param samples Each has its `second`, and its `usage` by the name of the process.
 */
export function peaksOf(samples, partCount) {
  const peaks = {};
  for (const { second, usage } of samples) {
    const part = Math.min(partCount - 1, Math.floor((partCount * second) / samples.at(-1).second));
    for (const [owner, figures] of Object.entries(usage)) {
      for (const [figure, value] of Object.entries(figures)) {
        const name = `${owner} ${figure}`;
        peaks[name] ??= [];
        peaks[name][part] = Math.max(peaks[name][part] ?? 0, value);
      }
    }
  }
  return peaks;
}

/**
 * The figures that are still rising at the end. Caches, history and etcd's log fill in the first third. Nodes are
 * restarted and trade ranges, so each is held against the most that any of them used.
 */
export function growthIn(samples) {
  const peaks = Object.entries(peaksOf(samples, 3));
  const kindOf = (name) => name.replace(/^n\d+/, 'node');
  const hasGrown = ([name, [, , last]]) => {
    const before = Math.max(
      ...peaks.filter(([other]) => kindOf(other) === kindOf(name)).map(([, [, middle]]) => middle),
    );
    return last - before > Math.max(NOISE[name.split(' ').at(-1)], RISE_MAX * before);
  };
  return peaks.filter(hasGrown).map(([name, thirds]) => `${name} grew: ${thirds.join(', ')}`);
}
