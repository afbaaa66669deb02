import { existsSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pino } from 'pino';
import { expect, onTestFailed, onTestFinished, test, vi } from 'vitest';
import { testBackbone, testDirectory } from '../support/backbone.js';
import { etcdPidOf, isAlive } from '../support/cluster.js';

/** Nodes with no engine, in this process, that append numbered records and follow them. */
class Backbones {
  running = [];
  log = '';
  #sent = [];
  #options;

  constructor(options = {}) {
    this.#options = { ...options, log: pino({ base: null }, { write: (line) => (this.log += line) }) };
    onTestFailed(() => console.error(this.log));
  }

  /** Founds, joins or, given a node that was stopped, restarts. */
  async start({ dataDir } = {}) {
    const joinToken = dataDir ? undefined : (await this.running[0]?.invite(60))?.token;
    const node = Object.assign(await testBackbone({ ...this.#options, dataDir, joinToken }), { seen: [] });
    const deliver = (entries) => node.seen.push(...entries.map(({ record }) => record.toString()));
    const end = (reason) => node.seen.push(`ended: ${reason}`);
    node.journal.follow({ position: 0, revision: 0 }, { deliver, stranded: end, failed: end });
    this.running.push(node);
    return node;
  }

  async stop(node) {
    this.running = this.running.filter((other) => other !== node);
    await node.close();
  }

  async remove(node) {
    const through = this.running.find((other) => other !== node);
    await through.checkRemoval(node.nodeId);
    await through.remove(node.nodeId);
    if (this.running.includes(node)) await node.removed.then(() => this.stop(node));
  }

  /** Every node appends, and then has every record ever acknowledged, in one order. An append may be stored twice. */
  async expectService() {
    for (const { journal } of this.running) {
      const record = Buffer.from(String(this.#sent.push(String(this.#sent.length + 1))));
      await vi.waitFor(() => journal.append(record), 30_000);
    }
    for (const { seen } of this.running) await expect.poll(() => [...new Set(seen)]).toEqual(this.#sent);
  }

  /** Resolves with the voters, once every node agrees on that many and only those run a member. */
  async expectVoters(count) {
    await vi.waitFor(() => {
      const [{ roles }] = this.running;
      expect(Object.values(roles)).toEqual(Array(count).fill('voter'));
      for (const node of this.running) {
        expect(node.roles).toEqual(roles);
        expect(existsSync(join(node.dataDir, 'etcd/data'))).toBe(node.nodeId in roles);
      }
      expect(this.voters).toHaveLength(count);
    }, 60_000);
    await this.expectService();
    return this.voters;
  }

  get voters() {
    return this.running.filter(({ nodeId, roles }) => roles[nodeId] === 'voter');
  }

  /** Does the harm, and waits until the log has said each thing. */
  async expectLog(harm, ...patterns) {
    const from = this.log.length;
    await harm();
    for (const pattern of patterns) await expect.poll(() => this.log.slice(from)).toMatch(pattern);
  }
}

test('voters follow the number of nodes, and a vote passes on when its node is removed or stays dead', async () => {
  const cluster = new Backbones({ absenceMsMax: 4000 });
  for (const voters of [1, 1, 3, 3, 5, 5]) {
    await cluster.start();
    await cluster.expectVoters(voters);
  }
  const [n1, n2] = cluster.running;

  await cluster.remove(n1);
  await cluster.expectVoters(5);
  await cluster.stop(n2);
  await cluster.remove(n2);
  const [frozen] = await cluster.expectVoters(3);

  // The node with no member must leave a frozen one too.
  const pid = etcdPidOf(frozen);
  process.kill(pid, 'SIGSTOP');
  await cluster.expectService();
  await cluster.stop(frozen);
  await cluster.expectVoters(3);

  const returned = await cluster.start(frozen);
  expect(await cluster.expectVoters(3)).not.toContain(returned);
  expect(isAlive(pid)).toBe(false);
});

test('a member that is wiped, damaged or out of disk comes back with no operator, and the log says why', async () => {
  // While the marker exists, etcd can write to no file beyond its first megabyte.
  const [wrapper, full] = ['etcd', 'full'].map((name) => join(testDirectory(), name));
  const script = `#!/bin/sh\n[ -e ${full} ] && ulimit -f 1000\nexec ${process.env.TESELA_ETCD} "$@"\n`;
  writeFileSync(wrapper, script, { mode: 0o755 });
  vi.stubEnv('TESELA_ETCD', wrapper);
  onTestFinished(() => vi.unstubAllEnvs());
  const cluster = new Backbones();
  const [n1, n2, n3] = [await cluster.start(), await cluster.start(), await cluster.start()];
  const wipe = ({ dataDir }) => rmSync(join(dataDir, 'etcd'), { recursive: true, maxRetries: 5 });
  const replacing = ({ nodeId }) =>
    new RegExp(`"${nodeId}".*removed a node's member[^]*"${nodeId}".*made a node a voter`);
  await cluster.expectVoters(3);

  // The founder's, while it runs. It must not found a second etcd.
  await cluster.expectLog(() => wipe(n1), /has lost its data/, replacing(n1));
  await cluster.expectVoters(3);

  await cluster.stop(n2);
  wipe(n2);
  await cluster.expectLog(() => cluster.start(n2), /has lost its data/, replacing(n2));
  await cluster.expectVoters(3);

  await cluster.stop(n3);
  const logs = join(n3.dataDir, 'etcd/data/member/wal');
  for (const name of readdirSync(logs)) writeFileSync(join(logs, name), Buffer.alloc(64, 1), { flag: 'r+' });
  await cluster.expectLog(() => cluster.start(n3), /files may be damaged/, replacing(n3));
  const [, ...filled] = await cluster.expectVoters(3);

  // Two at once, so that there is no majority until there is room.
  writeFileSync(full, '');
  const killBoth = () => filled.map((node) => process.kill(etcdPidOf(node), 'SIGKILL'));
  await cluster.expectLog(killBoth, /killed by SIGKILL/, ...filled.map(({ dataDir }) => `${dataDir}/etcd is full`));
  rmSync(full);
  await cluster.expectVoters(3);
});
