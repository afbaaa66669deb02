import { randomInt } from 'node:crypto';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { BUILD, diskBytes, freePort, MiB, outputOf } from '../harness/programs.js';
import type { Scope } from '../harness/scope.js';
import { eventually } from '../harness/waiting.js';
import { MongoStore } from '../stores/mongo-store.js';
import { obtainEtcd } from './etcd.js';
import type { Target } from './target.js';
import { requireLogin, TeselaNode } from './tesela.js';

export const CLUSTER_NODES = 3;

/** A node listens for clients, for peers, and twice for its etcd member. */
const PORT_OFFSETS = [0, 1000, 2000, 3000];
/** Below the ports that Linux lends to outgoing connections, one of which could take a restarting node's. */
const PORTS = { min: 20_000, max: 26_000 };

interface ListedNode {
  id: string;
  address: string;
  state: string;
}

/** A cluster that is formed and operated only through the commands that an operator types. */
export class TeselaCluster {
  #lastShape = '';

  constructor(
    readonly nodes: TeselaNode[],
    readonly store: MongoStore,
    private readonly startNode: (founder: TeselaNode | undefined) => Promise<TeselaNode>,
  ) {}

  async add(): Promise<void> {
    this.nodes.push(await this.startNode(this.nodes[0]));
  }

  /** Whether replicas are on their way, or leaders have changed since this was last asked. */
  async isMoving(): Promise<boolean> {
    const { replication, nodes } = await this.store.command({ teselaStatus: 1, approximate: true }, 'admin');
    const shape = JSON.stringify(nodes);
    const hasChanged = shape !== this.#lastShape;
    this.#lastShape = shape;
    return hasChanged || replication.ranges.moving + replication.segments.moving > 0;
  }

  async whenBalanced(calmMs: number): Promise<void> {
    for (let sinceMs = performance.now(); performance.now() - sinceMs < calmMs; await sleep(1000)) {
      if (await this.isMoving()) sinceMs = performance.now();
    }
  }

  /** The documents and history on each node's disk. */
  async dataMiB(): Promise<number[]> {
    const sizes = await diskBytes(...this.nodes.map(({ dataDir }) => join(dataDir, 'state')));
    return sizes.map((bytes) => bytes / MiB);
  }

  async run(...args: string[]): Promise<string> {
    return runCommand(this.store.uri, ...args);
  }

  async idOf({ address }: TeselaNode): Promise<string> {
    const listed = (await listNodes(this.store.uri)).find((node) => node.address === address);
    if (!listed) throw new Error(`the cluster lists no node at ${address}`);
    return listed.id;
  }

  /** The id of each range's leader, in key order. */
  async leadersOf(namespace: string): Promise<string[]> {
    const { ranges } = JSON.parse(await this.run('range', 'list', namespace, '--json'));
    return ranges.map(({ leader }: { leader: string }) => leader);
  }

  /** Gives a node the lead of the range that starts at `min`. */
  async moveRange(namespace: string, min: unknown, nodeId: string): Promise<void> {
    await this.store.command({ moveRange: namespace, min: { _id: min }, toShard: nodeId }, 'admin');
  }

  async restart(node: TeselaNode): Promise<void> {
    await node.start();
    await allLive(this.store.uri.replace(/[^@/]+$/, node.address), this.nodes.length);
  }

  /** The largest memory and disk use among the nodes' etcd members. */
  async etcdFootprint(): Promise<{ memoryMiB: number; diskMiB: number }> {
    const parents = this.nodes.map(({ program }) => program?.pid).join();
    const children = await outputOf('ps', ['-ww', '-o', 'rss=,args=', '--ppid', parents]);
    const members = [...children.matchAll(/^ *(?<memoryKiB>\d+) .* --data-dir=(?<directory>.+?) --/gm)];
    if (members.length !== this.nodes.length) throw new Error(`only ${members.length} etcd members are running`);
    const sizes = await diskBytes(...members.map(({ groups }) => groups?.directory ?? ''));
    return {
      memoryMiB: Math.max(...members.map(({ groups }) => Number(groups?.memoryKiB))) / 1024,
      diskMiB: Math.max(...sizes) / MiB,
    };
  }
}

/** Founds a cluster, or joins that of the founder. */
export async function startClusterNode(
  scope: Scope,
  founder: TeselaNode | undefined,
  { flags = [], profileDirectory }: { flags?: string[]; profileDirectory?: string } = {},
): Promise<TeselaNode> {
  const env = { TESELA_ETCD: await obtainEtcd() };
  const node = new TeselaNode(scope, { port: await eventually(freeNodePort), env, profileDirectory });
  await node.start([founder ? `--join=${await runCommand(founder.uri, 'node', 'invite')}` : '--cluster', ...flags]);
  return node;
}

export async function startTeselaCluster(scope: Scope, profileDirectory?: string, logsIn = false): Promise<Target> {
  const startNode = (founder: TeselaNode | undefined) => startClusterNode(scope, founder, { profileDirectory });
  const nodes: TeselaNode[] = [];
  while (nodes.length < CLUSTER_NODES) nodes.push(await startNode(nodes[0]));
  const uri = `mongodb://${nodes.map(({ address }) => address).join()}`;
  await allLive(uri, nodes.length);
  const store = await MongoStore.open(scope, logsIn ? await requireLogin(uri) : uri);
  if (store.endpoints.length !== nodes.length) throw new Error(`only ${store.endpoints.length} nodes take writes`);
  return {
    description: `${await store.describe()}, three nodes on this machine${logsIn ? ', with logins' : ''}`,
    store,
    cluster: new TeselaCluster(nodes, store, startNode),
  };
}

const runCommand = (uri: string, ...args: string[]) =>
  outputOf(process.execPath, [BUILD.executable, ...args, `--uri=${uri}`]);

async function listNodes(uri: string): Promise<ListedNode[]> {
  return JSON.parse(await runCommand(uri, 'node', 'list', '--json')).nodes;
}

function allLive(uri: string, count: number): Promise<void> {
  return eventually(async () => {
    const live = (await listNodes(uri)).filter(({ state }) => state === 'live');
    if (live.length < count) throw new Error(`only ${live.length} of ${count} nodes are live`);
  });
}

async function freeNodePort(): Promise<number> {
  const port = randomInt(PORTS.min, PORTS.max);
  await Promise.all(PORT_OFFSETS.map((offset) => freePort(port + offset)));
  return port;
}
