import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, afterEach, beforeAll, test } from 'vitest';
import { etcdPidOf, TestCluster } from '../support/cluster.js';
import { VerifyRun } from '../support/verify.js';

/** Longer than verify waits for a reply, so that it retries elsewhere what the frozen node still holds. */
const FREEZE_MS = 3500;

let cluster: TestCluster;
let run: VerifyRun;

beforeAll(async () => {
  cluster = await TestCluster.start();
});
afterEach(() => run.process.kill('SIGKILL'));
afterAll(() => cluster?.dispose());

test('verify passes while each node in turn is killed and frozen, and then all are killed at once', async () => {
  const { nodes } = cluster;
  const clients = await Promise.all(nodes.map((node) => node.connect()));
  // It must also take up a node that it could not reach at first.
  await nodes[2].stop('SIGKILL');
  run = new VerifyRun(cluster.uri, ['--duration', '10m', '--json']);
  await run.underLoad(clients[0]);
  await sleep(FREEZE_MS);
  await cluster.restart(nodes[2]);
  for (const [at, node] of nodes.entries()) {
    const survivor = clients[(at + 1) % nodes.length];
    await run.underLoad(survivor);
    await node.stop('SIGKILL');
    await run.underLoad(survivor);
    await cluster.restart(node);

    await run.underLoad(survivor);
    // The first node's etcd member keeps running. The others freeze with theirs, as a machine does.
    const pids = at === 0 ? [node.process.pid] : [node.process.pid, etcdPidOf(node)];
    for (const pid of pids) process.kill(pid, 'SIGSTOP');
    try {
      await sleep(FREEZE_MS);
      await run.underLoad(survivor);
    } finally {
      for (const pid of pids) process.kill(pid, 'SIGCONT');
    }
    await cluster.whenLive();
  }

  await run.underLoad(clients[0]);
  for (const node of nodes) process.kill(etcdPidOf(node), 'SIGKILL');
  await Promise.all(nodes.map((node) => node.stop('SIGKILL')));
  await cluster.restart(...nodes);
  await run.underLoad(clients[0]);
  await run.finish(nodes.map(({ id }) => id));
});
