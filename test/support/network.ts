import { execFileSync } from 'node:child_process';
import { networkInterfaces } from 'node:os';

const SUBNET = '10.213.0';
/** A router that no host has. What is sent by way of it vanishes, and the sender is told nothing. */
const NOWHERE = { address: `${SUBNET}.254`, hardware: '02:00:00:00:00:fe', table: 9 };

const ip = (command: string) => execFileSync('ip', command.split(' '));

/** A host in a network namespace of its own, or else the one on which the test itself runs. */
export class Host {
  #rules: string[] = [];

  constructor(
    readonly address: string,
    readonly namespace?: string,
  ) {}

  /** What to put before a command to run it on this host. */
  get wrapper(): string[] {
    return this.namespace ? ['ip', 'netns', 'exec', this.namespace] : [];
  }

  ip(command: string): void {
    ip(this.namespace ? `-n ${this.namespace} ${command}` : command);
  }

  /** Silently loses what it sends to the receivers: all of it, or what is to or from one TCP port. */
  mute(receivers: readonly Host[], port?: number): void {
    const matches = port ? [` ipproto tcp dport ${port}`, ` ipproto tcp sport ${port}`] : [''];
    const rules = receivers.flatMap(({ address }) => matches.map((match) => `to ${address}${match}`));
    for (const rule of rules) this.ip(`rule add ${rule} table ${NOWHERE.table}`);
    this.#rules.push(...rules);
  }

  heal(): void {
    for (const rule of this.#rules.splice(0)) this.ip(`rule delete ${rule} table ${NOWHERE.table}`);
  }
}

/**
 * Hosts on one bridge, which is itself in a namespace. The test is one of them, and must have been started in an empty
 * namespace too. So nothing leads out, and the machine's own network is untouched.
 */
export class IsolatedNetwork {
  readonly client: Host;
  readonly #namespaces: string[] = [];
  readonly #hosts: Host[] = [];
  readonly #switch: string;

  constructor() {
    if (Object.keys(networkInterfaces()).length > 0) {
      throw new Error('This test needs root and iproute2, and must run under `unshare --net`, as its npm script does.');
    }
    this.#switch = this.#addNamespace();
    ip(`-n ${this.#switch} link add name hub up type bridge`);
    this.client = this.#connect(undefined);
  }

  addHost(): Host {
    return this.#connect(this.#addNamespace());
  }

  /** Cuts every link between the two groups, both ways. */
  separate(some: readonly Host[], others: readonly Host[], port?: number): void {
    for (const host of some) host.mute(others, port);
    for (const host of others) host.mute(some, port);
  }

  heal(): void {
    for (const host of this.#hosts) host.heal();
  }

  remove(): void {
    for (const namespace of this.#namespaces) ip(`netns delete ${namespace}`);
  }

  #connect(namespace: string | undefined): Host {
    const number = this.#hosts.length + 1;
    const host = new Host(`${SUBNET}.${number}`, namespace);
    const peer = `peer name eth0 netns ${namespace ?? process.pid}`;
    ip(`-n ${this.#switch} link add name port${number} up master hub type veth ${peer}`);
    host.ip(`address add ${host.address}/24 dev eth0`);
    for (const link of ['lo', 'eth0']) host.ip(`link set ${link} up`);
    host.ip(`neighbour add ${NOWHERE.address} lladdr ${NOWHERE.hardware} dev eth0 nud permanent`);
    host.ip(`route add default via ${NOWHERE.address} table ${NOWHERE.table}`);
    this.#hosts.push(host);
    return host;
  }

  #addNamespace(): string {
    const name = `tesela-${process.pid}-${this.#namespaces.length}`;
    ip(`netns add ${name}`);
    this.#namespaces.push(name);
    return name;
  }
}
