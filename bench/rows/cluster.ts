import { setTimeout as sleep } from 'node:timers/promises';
import { MinKey, serialize } from 'bson';
import { MongoClient } from 'mongodb';
import { median } from '../harness/meter.js';
import { eventually } from '../harness/waiting.js';
import type { BareEtcd } from '../servers/etcd.js';
import type { TeselaNode } from '../servers/tesela.js';
import { CLUSTER_NODES, type TeselaCluster } from '../servers/tesela-cluster.js';
import type { MongoTable } from '../stores/mongo-store.js';
import { cycle, ORDERS } from '../stores/orders.js';
import { insertToEventMs, writeToEventMs } from './latency.js';
import { clusterOf, type Row, type Setting } from './row.js';

const IDLE_RANGES = 100;
/** A node that has only just come back is not yet in the state that a failure usually finds it in. */
const SETTLE_MS = 2000;

export const idleRanges: Row = {
  name: 'idle-ranges',
  figures: [
    { label: `Write to event, ${IDLE_RANGES} idle ranges, via the leader`, unit: 'ms' },
    { label: `Write to event, ${IDLE_RANGES} idle ranges, via another node`, unit: 'ms' },
  ],
  measure(setting) {
    const { etcd } = setting.target;
    return etcd ? appendToEventMs(setting, etcd) : besideIdleRangesMs(setting, clusterOf(setting));
  },
};

async function besideIdleRangesMs(setting: Setting, cluster: TeselaCluster): Promise<number[]> {
  const ids = await Promise.all(cluster.nodes.map((node) => cluster.idOf(node)));
  const medians: number[] = [];
  for (const via of cluster.nodes.slice(0, 2)) {
    const table = await cluster.store.createTable(setting.scope);
    // Orders have ids from 0 up, so they all land in the last range, which the first node leads.
    for (let index = 0; index < IDLE_RANGES; index++) {
      const boundary = -1 - index;
      await cluster.store.command({ split: table.name, middle: { _id: boundary } }, 'admin');
      await cluster.moveRange(table.name, boundary, cycle(ids, index));
    }
    medians.push(median(await insertToEventMs(setting, table.through(via.address))));
    const leaders = await cluster.leadersOf(table.name);
    if (leaders.length !== IDLE_RANGES + 1 || leaders.at(-1) !== ids[0]) throw new Error('the ranges did not stay put');
  }
  return medians;
}

async function appendToEventMs({ scope, meter }: Setting, etcd: BareEtcd): Promise<number[]> {
  const records = ORDERS.map((order) => Buffer.from(serialize({ _id: 0, ...order })));
  const medians: number[] = [];
  for (const role of ['leader', 'follower'] as const) {
    const { append, events } = await etcd.openJournal(scope, role);
    medians.push(median(await writeToEventMs(meter, (sequence) => append(cycle(records, sequence)), events)));
  }
  return medians;
}

/** etcd's leader stays where it is until it is killed, so one of the turns always takes it too. */
export const failover: Row = {
  name: 'failover',
  figures: Array.from({ length: CLUSTER_NODES }, (_, index) => ({
    label: `kill -9 of node ${index + 1} to the next event`,
    unit: 'ms',
  })),
  async measure(setting) {
    const cluster = clusterOf(setting);
    const elapsedMs: number[] = [];
    for (const [index, victim] of cluster.nodes.entries()) {
      const table = await cluster.store.createTable(setting.scope);
      await sleep(SETTLE_MS);
      await cluster.moveRange(table.name, new MinKey(), await cluster.idOf(victim));
      try {
        elapsedMs.push(await killToEventMs(setting, table, victim, cycle(cluster.nodes, index + 1)));
      } finally {
        await victim.program?.stop('SIGKILL');
        await cluster.restart(victim);
      }
    }
    return elapsedMs;
  },
};

/** Through the official driver, whose retries and resumes are part of what an application waits for. */
function killToEventMs({ scope, meter }: Setting, table: MongoTable, victim: TeselaNode, survivor: TeselaNode) {
  return scope.within(async (brief) => {
    const client = new MongoClient(survivor.uri, { auth: table.credentials });
    brief.defer(() => client.close());
    const orders = client.db(table.namespace.db).collection<{ _id: number }>(table.namespace.collection);
    const stream = orders.watch([], { maxAwaitTimeMS: 100 });
    await stream.tryNext();

    let writes = 0;
    const insert = () => orders.insertOne({ _id: writes, ...cycle(ORDERS, writes++) });
    await Promise.all([stream.next(), insert()]);
    return meter.time(async () => {
      await victim.program?.stop('SIGKILL');
      const [event] = await Promise.all([stream.next(), eventually(insert)]);
      if (event.operationType !== 'insert' || event.documentKey._id === 0) throw new Error('an event was repeated');
    });
  });
}
