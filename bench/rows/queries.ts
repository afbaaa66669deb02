import { median, perSecond, type Stopwatch, unrecorded } from '../harness/meter.js';
import { CUSTOMERS } from '../stores/orders.js';
import { type Client, RANGE_DOCUMENTS, type Table } from '../stores/store.js';
import { BATCH_CLIENTS, connectMany, insertSpan, Load, READ_STRIDE, readers } from './load.js';
import { type Figure, type Row, type Setting, storeOf } from './row.js';

// Everyday queries on a table of each size. The rows of one size share its table, which the first of them loads.

const SIZES = [
  { suffix: '100k', documents: 100_000 },
  { suffix: '1m', documents: 1_000_000 },
];

interface Loaded {
  readonly table: Table;
  readonly count: number;
  readonly loadMs: number;
  /** Set once the table has its index. */
  indexMs?: number;
}

async function load(setting: Setting, documents: number, time: Stopwatch): Promise<Loaded> {
  const table = await storeOf(setting).createTable(setting.targetScope);
  // Every customer has as many orders as any other, so that the answer to each query is known.
  const count = setting.scaled(documents / CUSTOMERS) * CUSTOMERS;
  const clients = await connectMany(setting.scope, table, BATCH_CLIENTS);
  const loadMs = await time(() => insertSpan(clients, 0, count, table.shape.batchSize));
  await table.settle();
  return { table, count, loadMs };
}

async function indexMs(orders: Loaded, time: Stopwatch): Promise<number> {
  if (orders.indexMs === undefined) {
    orders.indexMs = await time(() => orders.table.indexCustomers());
    await orders.table.settle();
  }
  return orders.indexMs;
}

/** Operations a second from many clients. */
async function rate(
  { scope, meter }: Setting,
  table: Table,
  work: (client: Client, sequence: number) => Promise<void>,
) {
  const clients = await connectMany(scope, table);
  return new Load(clients.map((client) => (sequence) => work(client, sequence))).rate(meter);
}

/** Documents a second, from the median time of one client's query. */
async function passRate({ scope, meter }: Setting, { table, count }: Loaded, query: (client: Client) => Promise<void>) {
  const client = await table.connect(scope);
  return perSecond(count, median(await meter.sample((time) => time(() => query(client)))));
}

interface Workload extends Figure {
  name: string;
  /** Its figure is the loading itself. */
  loads?: true;
  measure(setting: Setting, orders: Loaded): Promise<number>;
}

/** In the order that they run: only the last finds the index there. */
const WORKLOADS: Workload[] = [
  {
    name: 'bulk-insert',
    label: 'Bulk insert',
    unit: 'docs/s',
    loads: true,
    measure: async (_, { count, loadMs }) => perSecond(count, loadMs),
  },
  {
    name: 'lookup',
    label: 'Lookup by _id',
    unit: 'reads/s',
    measure: async ({ scope, meter }, { table, count }) =>
      new Load(readers(await connectMany(scope, table), count)).rate(meter),
  },
  {
    name: 'scan',
    label: 'Full scan',
    unit: 'docs/s',
    measure: (setting, orders) => passRate(setting, orders, (client) => client.countInCity(orders.count)),
  },
  {
    name: 'group',
    label: '$group',
    unit: 'docs/s',
    measure: (setting, orders) => passRate(setting, orders, (client) => client.totalByCity()),
  },
  {
    name: 'update',
    label: 'Update by _id',
    unit: 'updates/s',
    measure: (setting, { table, count }) =>
      rate(setting, table, (client, turn) => client.update((turn * READ_STRIDE) % count, turn + 1)),
  },
  {
    name: 'index-build',
    label: 'Index build',
    unit: 'docs/s',
    measure: async ({ meter }, orders) => perSecond(orders.count, await indexMs(orders, meter.time)),
  },
  {
    name: 'range',
    label: `Indexed range of ${RANGE_DOCUMENTS}`,
    unit: 'queries/s',
    async measure(setting, orders) {
      await indexMs(orders, unrecorded);
      return rate(setting, orders.table, (client, turn) =>
        client.readRange((turn * READ_STRIDE) % (CUSTOMERS - RANGE_DOCUMENTS)),
      );
    },
  },
];

export const QUERY_ROWS: readonly Row[] = SIZES.flatMap(({ suffix, documents }) =>
  WORKLOADS.map(({ name, label, unit, loads, measure }) => ({
    name: `${name}-${suffix}`,
    figures: [{ label: `${label}, ${documents.toLocaleString('en-US')} documents`, unit }],
    async measure(setting: Setting) {
      const time = loads ? setting.meter.time : unrecorded;
      const orders = await setting.targetScope.share(`table of ${suffix}`, () => load(setting, documents, time));
      return [await measure(setting, orders)];
    },
  })),
);
