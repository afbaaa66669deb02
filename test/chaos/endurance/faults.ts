import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { etcdPidOf } from '../../support/cluster.js';

async function freeze(pids, outageMs) {
  for (const pid of pids) process.kill(pid, 'SIGSTOP');
  await sleep(outageMs);
  for (const pid of pids) process.kill(pid, 'SIGCONT');
}

const stopWith = (signal) => async (node, outageMs) => {
  await node.stop(signal);
  await sleep(outageMs);
  await node.start();
};

/** Each harms one node, and resolves when the cause is gone. These leave its daemon's process alive. */
export const GENTLE_FAULTS = {
  'daemon frozen': (node, outageMs) => freeze([node.process.pid], outageMs),
  'machine frozen': (node, outageMs) => freeze([node.process.pid, etcdPidOf(node)], outageMs),
  'etcd killed': (node, outageMs) => process.kill(etcdPidOf(node), 'SIGKILL') && sleep(outageMs),
  'etcd wiped': (node, outageMs) => {
    rmSync(join(node.dataDir, 'etcd'), { recursive: true, maxRetries: 5 });
    return sleep(outageMs);
  },
};

export const FAULTS = { ...GENTLE_FAULTS, SIGKILL: stopWith('SIGKILL'), SIGTERM: stopWith('SIGTERM') };
