import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { expect, onTestFailed, onTestFinished, test, vi } from 'vitest';
import { EXECUTABLE, scratchDirectory } from '../../support/node.js';
import { VerifyRun } from '../../support/verify.js';
import { type Host, IsolatedNetwork } from './namespaces.js';

const PORT = 27017;
const PEER_PORT = PORT + 1000;
/** Longer than a node takes to find that it has lost the journal. */
const PARTITION_MS = 6000;

const uriOf = (hosts: readonly Host[]) => `mongodb://${hosts.map(({ address }) => `${address}:${PORT}`).join()}`;
const commandOn = (host: Host, args: string[]) => [...host.wrapper.slice(1), process.execPath, EXECUTABLE, ...args];

async function startNode(host: Host, flags: string[]): Promise<void> {
  const dataDir = scratchDirectory();
  const node = spawn(
    'ip',
    commandOn(host, ['start', '--data-dir', dataDir, '--host', host.address, '--insecure', ...flags]),
  );
  const exited = once(node, 'close');
  let log = '';
  node.stderr.on('data', (text) => {
    log += text;
  });
  onTestFailed(() => console.error(`The log of ${host.address}:\n${log}`));
  onTestFinished(async () => {
    node.kill('SIGKILL');
    await exited;
    rmSync(dataDir, { recursive: true, force: true, maxRetries: 5 });
  });
  await Promise.race([once(node.stdout, 'data'), exited]);
  expect(node.exitCode).toBeNull();
}

function separate(some: readonly Host[], others: readonly Host[], port?: number): void {
  for (const host of some) host.ignore(others, port);
  for (const host of others) host.ignore(some, port);
}

test('verify passes under partitions between network namespaces', async () => {
  const network = new IsolatedNetwork();
  onTestFinished(() => network.remove());
  const client = network.addHost();
  const nodes = [network.addHost(), network.addHost(), network.addHost()];
  const [a, b, c] = nodes;
  const tesela = async (through: readonly Host[], ...args: string[]) =>
    (await promisify(execFile)('ip', commandOn(client, [...args, '--uri', uriOf(through)]), { timeout: 60_000 }))
      .stdout;
  const whenLive = (through: Host, count: number) =>
    vi.waitFor(async () => {
      const listed = JSON.parse(await tesela([through], 'node', 'list', '--json')).nodes;
      expect(listed.map(({ state }) => state)).toEqual(Array(count).fill('live'));
    }, 60_000);
  const awaitWrite = (through: readonly Host[]) => tesela(through, 'watch', '--limit', '1', '--op', 'update');

  await startNode(a, ['--cluster']);
  for (const [at, node] of [b, c].entries()) {
    await startNode(node, ['--join', (await tesela([a], 'node', 'invite')).trim()]);
    await whenLive(a, at + 2);
  }
  const run = new VerifyRun(uriOf(nodes), ['--duration', '10m', '--json'], client.wrapper);
  onTestFinished(() => void run.process.kill('SIGKILL'));
  onTestFailed(async () => console.error(await run.result));

  /** @param serving The nodes that must still deliver new writes while it lasts. */
  const partition = async (serving: readonly Host[], cut: () => void) => {
    await awaitWrite(nodes);
    cut();
    await sleep(PARTITION_MS);
    for (const node of serving) await awaitWrite([node]);
    network.heal();
    for (const node of nodes) await whenLive(node, nodes.length);
  };
  // Clients still reach the node that is cut off. One of the three is etcd's leader.
  for (const node of nodes) {
    const others = nodes.filter((other) => other !== node);
    await partition(others, () => separate([node], others));
  }
  await partition([b, c], () => separate([a], [b, c, client]));
  // It can send, but hears nothing.
  await partition([a, c], () => b.ignore([a, c]));
  // Only the third node reaches both.
  await partition([c], () => separate([a], [b]));
  // All have the journal, but one cannot reach the others' ranges.
  await partition(nodes, () => separate([c], [a, b], PEER_PORT));
  // No majority.
  await partition([], () => {
    separate([a], [b, c]);
    separate([b], [c]);
  });

  await awaitWrite(nodes);
  console.log((await run.finish(['n1', 'n2', 'n3'])).counts);
});
