import { randomInt } from 'node:crypto';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { TestCluster } from './cluster.js';
import { scratchDirectory } from './node.js';

/**
 * Nodes that all have the same `--seeds`, key and port. Each has an address of its own on loopback, in a block that
 * is drawn for this cluster, so the ports that follow from the clients' port are free.
 */
export class SeededCluster extends TestCluster {
  port = randomInt(10_000, 20_000);
  secrets = scratchDirectory();
  #block = `127.${randomInt(1, 255)}.${randomInt(1, 255)}`;
  #hostCount = 0;
  #flags;
  #network;

  /**
   * Starts nothing.
   *
   * @param network An `IsolatedNetwork`. Each node then runs on a host of that, its `machine`, and not on loopback.
   */
  constructor(zones, flags = [], network = undefined) {
    super();
    this.#network = network;
    this.nodes = zones.map((zone) => this.newSeededNode(zone));
    const seeds = this.nodes.map((node) => this.addressOf(node)).join();
    this.#flags = [
      '--seeds',
      seeds,
      '--cluster-key-file',
      this.secret('key', 'the key of this one cluster\n'),
      ...flags,
    ];
  }

  get uri() {
    return `mongodb://${this.nodes.map((node) => this.addressOf(node)).join()}`;
  }

  addressOf({ host }) {
    return `${host}:${this.port}`;
  }

  newHost() {
    return `${this.#block}.${++this.#hostCount}`;
  }

  /** One that is no seed, unless the constructor makes it. */
  newSeededNode(zone = undefined) {
    const machine = this.#network?.addHost();
    const place = machine ? { machine, host: machine.address, wrapper: machine.wrapper } : { host: this.newHost() };
    return Object.assign(this.newNode(), { ...place, port: this.port, zone });
  }

  /** Writes a file, and returns its path. */
  secret(name, text) {
    writeFileSync(join(this.secrets, name), text);
    return join(this.secrets, name);
  }

  /** Resolves when the node serves. */
  launch(node, env = {}) {
    return node.start(['--host', node.host, ...(node.zone ? ['--zone', node.zone] : []), ...this.#flags], env);
  }

  /** Starts the nodes all at once, and resolves when all that run are live. */
  async restart(...nodes) {
    await Promise.all(nodes.map((node) => this.launch(node)));
    for (const node of nodes) node.id = (await this.command({ teselaStatus: 1 }, node)).node;
    await this.whenLive();
  }

  async loseDisk(node) {
    await node.stop('SIGKILL');
    rmSync(node.dataDir, { recursive: true, maxRetries: 20 });
  }

  async dispose() {
    await super.dispose();
    rmSync(this.secrets, { recursive: true, force: true });
  }
}
