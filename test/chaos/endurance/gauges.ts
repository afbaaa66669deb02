import { execFile } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { etcdPidOf } from '../../support/cluster.js';

const PROBE_REST_MS = 100;

const filesOf = (pid) => readdirSync(`/proc/${pid}/fd`).length;
const residentMiB = (pid) => Math.round(/VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1] / 1024);

/** `du` complains of files that go while it counts, and still gives the sum. */
const diskMiB = (directory) =>
  new Promise((resolve) => execFile('du', ['-sm', directory], (_, output) => resolve(Number.parseInt(output, 10))));

/** What a node and its etcd member use now. */
export async function usageOf(node) {
  return {
    daemonMiB: residentMiB(node.process.pid),
    daemonFiles: filesOf(node.process.pid),
    etcdMiB: residentMiB(etcdPidOf(node)),
    etcdFiles: filesOf(etcdPidOf(node)),
    stateDiskMiB: await diskMiB(join(node.dataDir, 'state')),
    etcdDiskMiB: await diskMiB(join(node.dataDir, 'etcd')),
  };
}

/** Writes through every node, to find the longest time for which none of them acknowledged anything. */
export class StallGauge {
  #acknowledgedAt = performance.now();
  #longestMs = 0;
  #isStopped = false;
  #ownDelay = monitorEventLoopDelay();
  #probes;

  constructor(clients) {
    this.#ownDelay.enable();
    this.#probes = clients.map((client, _id) => this.#probe(client.db('endurance').collection('probes'), _id));
  }

  /** Since the last call. `starvedMs` is how long this idle process was itself kept waiting by a busy machine. */
  take() {
    const stallMs = Math.round(Math.max(this.#longestMs, performance.now() - this.#acknowledgedAt));
    const starvedMs = Math.round(this.#ownDelay.max / 1e6);
    this.#longestMs = 0;
    this.#ownDelay.reset();
    return { stallMs, starvedMs };
  }

  async stop() {
    this.#isStopped = true;
    await Promise.all(this.#probes);
  }

  async #probe(probes, _id) {
    for (; !this.#isStopped; await sleep(PROBE_REST_MS)) {
      if (!(await probes.updateOne({ _id }, { $inc: { count: 1 } }, { upsert: true }).catch(() => false))) continue;
      this.#longestMs = Math.max(this.#longestMs, performance.now() - this.#acknowledgedAt);
      this.#acknowledgedAt = performance.now();
    }
  }
}
