import { median } from '../harness/meter.js';
import { connectMany, fill, MANY_CLIENTS, readers } from './load.js';
import { type Row, step, storeOf } from './row.js';
import { insert, insertBatch, insertRate, read } from './throughput.js';

// These rows run on three Tesela nodes, and on a PostgreSQL primary that has two quorum standbys.

/** The largest is more than PostgreSQL takes, since it has a process for each client. It is past its best long before. */
const CLIENT_COUNTS = [16, MANY_CLIENTS, 256, 1024];
const POSTGRES_CLIENTS_MAX = 256;
const READ_ORDERS = 10_000;

const onThreeNodes = (row: Row): Row => ({
  ...row,
  name: `replicated-${row.name}`,
  figures: row.figures.map((figure) => ({ ...figure, label: `Three nodes: ${figure.label.toLowerCase()}` })),
});

const insertAtBest: Row = {
  name: 'insert-best',
  figures: [{ label: 'Single inserts, best number of clients', unit: 'docs/s' }],
  async measure(setting) {
    const rates: number[] = [];
    for (const count of CLIENT_COUNTS.filter((each) => setting.target.cluster || each <= POSTGRES_CLIENTS_MAX)) {
      const connect = (...[scope, table]: Parameters<typeof connectMany>) =>
        connectMany(scope, table, setting.scaled(count));
      rates.push(await step(setting, {}, (brief) => insertRate(brief, connect)));
    }
    return [Math.max(...rates)];
  },
};

const readOneClient: Row = {
  name: 'read-one-client',
  figures: [{ label: 'A point read by 1 client, median', unit: 'ms' }],
  async measure(setting) {
    const { scope, meter } = setting;
    const [table, size] = [await storeOf(setting).createTable(scope), setting.scaled(READ_ORDERS)];
    await fill(scope, table, size);
    const [readOne] = readers(await connectMany(scope, table, 1), size);
    let sequence = 0;
    return [median(await meter.sample((time) => time(async () => readOne?.(sequence++))))];
  },
};

/** Three processes on few cores take many seconds to compile their code, so the longest row comes first. */
export const REPLICATED_ROWS: readonly Row[] = [insertAtBest, insert, insertBatch, read, readOneClient].map(
  onThreeNodes,
);
