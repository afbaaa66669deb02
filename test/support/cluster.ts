import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, vi } from 'vitest';
import { reservePorts } from '../../scripts/ports.js';
import { newClient } from './client.js';
import { TestNode } from './node.js';

/** The process id of the etcd member that a node runs. */
export const etcdPidOf = ({ dataDir }) => Number(readFileSync(join(dataDir, 'etcd/pid'), 'utf8'));

/** A killed orphan stays a zombie where nothing reaps it, as in many containers, and that counts as dead. */
export const isAlive = (pid) =>
  /^[^Z]/.test(spawnSync('ps', ['-o', 'stat=', '-p', pid], { encoding: 'utf8' }).stdout.trim());

const isRunning = ({ process }) => process?.exitCode === null && process.signalCode === null;

/** Nodes of the built executable on free ports, each with its own etcd member. Each `TestNode` gains its `id`. */
export class TestCluster {
  nodes = [];
  #everyNode = [];
  #clients = [];
  #flags;

  /** @param flags Given to every node, at every start. */
  constructor(flags = []) {
    this.#flags = flags;
  }

  /** Resolves when every node is live. */
  static async start({ size = 3, flags = [] } = {}) {
    const cluster = new TestCluster(flags);
    try {
      await cluster.found();
      while (cluster.nodes.length < size) await cluster.add();
      return cluster;
    } catch (error) {
      await cluster.dispose();
      throw error;
    }
  }

  /** Names every node. */
  get uri() {
    return `mongodb://${this.nodes.map(({ port }) => `127.0.0.1:${port}`).join()}`;
  }

  /** Founds the cluster in a new directory, or in that of a single node that has been stopped. */
  found(node = this.newNode(), flags = []) {
    return this.#enrol(node, ['--cluster', ...flags]);
  }

  /** Joins one more node, and resolves with it when all that run are live. */
  async add(node = this.newNode(), token = undefined) {
    return this.#enrol(node, ['--join', token ?? (await this.invite())]);
  }

  /** A node that has not been started, and that `dispose` cleans up. */
  newNode() {
    return this.#everyNode[this.#everyNode.push(new TestNode()) - 1];
  }

  async invite(options = {}) {
    return (await this.command({ teselaInvite: 1, ...options })).token;
  }

  async remove(node, through = undefined) {
    await this.command({ teselaRemoveNode: node.id }, through);
    this.nodes = this.nodes.filter((other) => other !== node);
  }

  /** Starts stopped nodes, all at once and with no cluster flag, and resolves when all that run are live. */
  async restart(...nodes) {
    await Promise.all(nodes.map((node) => node.start(this.#flags)));
    await this.whenLive();
  }

  /** Resolves when every running node says that every running node is live. */
  async whenLive() {
    const running = this.nodes.filter(isRunning);
    for (const witness of running) {
      const live = async () => {
        const { nodes } = await this.command({ teselaStatus: 1 }, witness);
        return nodes.filter(({ state }) => state === 'live').map(({ id }) => id);
      };
      const expected = expect.arrayContaining(running.map(({ id }) => id));
      await vi.waitFor(async () => expect(await live()).toEqual(expected), { timeout: 60_000, interval: 100 });
    }
  }

  /** Runs an administrative command through one node: by default, the first that is running. */
  async command(command, node = this.nodes.find(isRunning)) {
    const client = newClient(node.uri);
    try {
      return await client.db('admin').command(command);
    } finally {
      await client.close();
    }
  }

  /** A client of all the nodes, which `dispose` closes. For one node alone, use that node's `connect`. */
  connect(options = {}) {
    // Before it resumes a stream, the driver waits this long to kill the cursor on the node that died.
    const client = newClient(this.uri, { serverSelectionTimeoutMS: 4000, ...options });
    this.#clients.push(client);
    return client.connect();
  }

  async dispose() {
    await Promise.allSettled(this.#clients.map((client) => client.close()));
    await Promise.all([...new Set([...this.#everyNode, ...this.nodes])].map((node) => node.dispose()));
  }

  async #enrol(node, flags) {
    await node.start([...flags, ...(await reservePorts()), ...this.#flags]);
    node.id = (await this.command({ teselaStatus: 1 }, node)).node;
    this.nodes.push(node);
    await this.whenLive();
    return node;
  }
}
