import { execFileSync } from 'node:child_process';

const ip = (command: string) => execFileSync('ip', command.split(' '));

/** A host in a network namespace of its own. */
export class Host {
  constructor(
    readonly namespace: string,
    readonly address: string,
  ) {}

  /** What to put before a command to run it on this host. */
  get wrapper(): string[] {
    return ['ip', 'netns', 'exec', this.namespace];
  }

  /** Silently drops what the senders send to it: all of it, or what is to or from one TCP port. */
  ignore(senders: readonly Host[], port?: number): void {
    for (const { address } of senders) {
      for (const match of port ? [`tcp dport ${port}`, `tcp sport ${port}`] : ['']) {
        this.nft(`add rule ip faults input ip saddr ${address} ${match} drop`);
      }
    }
  }

  nft(commands: string): void {
    execFileSync('ip', ['netns', 'exec', this.namespace, 'nft', commands]);
  }
}

/** Hosts on one bridge, which is itself in a namespace. Nothing leads out, and the machine's own network is untouched. */
export class IsolatedNetwork {
  readonly #namespaces: string[] = [];
  readonly #hosts: Host[] = [];
  readonly #switch: string;

  constructor() {
    try {
      execFileSync('nft', ['--version']);
      this.#switch = this.#addNamespace();
    } catch (cause) {
      throw new Error('The partition test needs root, iproute2 and nftables.', { cause });
    }
    ip(`-n ${this.#switch} link add name hub up type bridge`);
  }

  addHost(): Host {
    const number = this.#hosts.length + 1;
    const host = new Host(this.#addNamespace(), `10.213.0.${number}`);
    ip(`-n ${this.#switch} link add name port${number} up master hub type veth peer name eth0 netns ${host.namespace}`);
    ip(`-n ${host.namespace} address add ${host.address}/24 dev eth0`);
    for (const link of ['lo', 'eth0']) ip(`-n ${host.namespace} link set ${link} up`);
    host.nft('add table ip faults; add chain ip faults input { type filter hook input priority 0; }');
    this.#hosts.push(host);
    return host;
  }

  heal(): void {
    for (const host of this.#hosts) host.nft('flush chain ip faults input');
  }

  remove(): void {
    for (const namespace of this.#namespaces) ip(`netns delete ${namespace}`);
  }

  #addNamespace(): string {
    const name = `tesela-${process.pid}-${this.#namespaces.length}`;
    ip(`netns add ${name}`);
    this.#namespaces.push(name);
    return name;
  }
}
