import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { etcdPidOf } from '../../support/cluster.js';
import { machinesOf, peerPortOf } from '../../support/networked-cluster.js';

// A fault harms its victims, one or two of five nodes, for `outageMs`, and resolves when the cause is gone.

const freeze =
  (pidsOf) =>
  async ({ victims, outageMs }) => {
    const pids = victims.flatMap(pidsOf);
    for (const pid of pids) process.kill(pid, 'SIGSTOP');
    await sleep(outageMs);
    for (const pid of pids) process.kill(pid, 'SIGCONT');
  };

const stopWith =
  (signal) =>
  async ({ cluster, victims, outageMs }) => {
    await Promise.all(victims.map((node) => node.stop(signal)));
    await sleep(outageMs);
    await Promise.all(victims.map((node) => cluster.launch(node)));
  };

/** @param cut Is given the victims' machines, those of the other nodes, and the scene. */
const partition = (cut) => async (scene) => {
  const { cluster, network, victims, outageMs } = scene;
  cut(machinesOf(victims), machinesOf(cluster.nodes.filter((node) => !victims.includes(node))), scene);
  await sleep(outageMs);
  network.heal();
};

/** These leave the daemon's process alive. */
export const GENTLE_FAULTS = {
  'daemon frozen': freeze((node) => [node.process.pid]),
  'machine frozen': freeze((node) => [node.process.pid, etcdPidOf(node)]),
  'etcd killed': ({ victims, outageMs }) => {
    for (const node of victims) process.kill(etcdPidOf(node), 'SIGKILL');
    return sleep(outageMs);
  },
  'etcd wiped': ({ victims, outageMs }) => {
    for (const { dataDir } of victims) rmSync(join(dataDir, 'etcd'), { recursive: true, maxRetries: 5 });
    return sleep(outageMs);
  },
  'cut from the nodes': partition((own, others, { network }) => network.separate(own, others)),
  'cut from nodes and clients': partition((own, others, { network }) =>
    network.separate(own, [...others, network.client]),
  ),
  'cut from one node': partition((own, [other], { network }) => network.separate(own, [other])),
  'cut from peers, not etcd': partition((own, others, { cluster, network }) =>
    network.separate(own, others, peerPortOf(cluster)),
  ),
  'hears no node': partition((own, others) => {
    for (const other of others) other.mute(own);
  }),
};

export const HARSH_FAULTS = { SIGKILL: stopWith('SIGKILL'), SIGTERM: stopWith('SIGTERM') };

export const FAULTS = { ...GENTLE_FAULTS, ...HARSH_FAULTS };

/** The first daemon is never restarted, so that a leak has the whole run to show. */
export function drawFault(random, nodes) {
  const isHarsh = random.chance(0.35);
  const candidates = nodes.slice(isHarsh ? 1 : 0);
  return {
    name: random.pick(Object.keys(isHarsh ? HARSH_FAULTS : GENTLE_FAULTS)),
    victims: Array.from({ length: random.chance(0.25) ? 2 : 1 }, () => random.take(candidates)),
    outageMs: random.between(2000, 10_000),
  };
}
