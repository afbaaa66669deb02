import { BATCH_DOCUMENTS_MAX, type Client, type Table, type View } from '../stores/store.js';
import { BATCH_CLIENTS, connectMany, fill, Load, MANY_CLIENTS, READ_STRIDE, type Worker, watched } from './load.js';
import { type Row, type Setting, storeOf } from './row.js';

/** The orders that are there to be updated or read, for each client. */
const ORDERS_A_CLIENT = 160;

export async function inserters({ scope }: Setting, table: Table, count = MANY_CLIENTS): Promise<Worker[]> {
  return (await connectMany(scope, table, count)).map((client) => client.insert);
}

function insertRow(
  name: string,
  label: string,
  workersFor: (setting: Setting, table: Table) => Promise<Worker[]>,
): Row {
  return {
    name,
    figures: [{ label, unit: 'docs/s' }],
    async measure(setting) {
      const { scope, meter } = setting;
      const table = await storeOf(setting).createTable(scope);
      const load = new Load(await workersFor(setting, table), await watched(scope, table, 1));
      return [await load.rate(meter)];
    },
  };
}

export const insert = insertRow('insert', `Single inserts, ${MANY_CLIENTS} clients`, inserters);

export const insertOneClient = insertRow('insert-one-client', 'Single inserts, 1 client', (setting, table) =>
  inserters(setting, table, 1),
);

export const driverInsert = insertRow('driver-insert', 'Single inserts through the driver', async ({ scope }, table) =>
  Array<Worker>(MANY_CLIENTS).fill(await table.driverInserter(scope, MANY_CLIENTS)),
);

export const insertBatch: Row = {
  name: 'insert-batch',
  figures: [{ label: `Batched inserts, ${BATCH_CLIENTS} clients`, unit: 'docs/s' }],
  async measure(setting) {
    const { scope, meter } = setting;
    const size = BATCH_DOCUMENTS_MAX;
    const table = await storeOf(setting).createTable(scope);
    const clients = await connectMany(scope, table, BATCH_CLIENTS);
    const workers = clients.map((client) => (sequence: number) => client.insertBatch(sequence * size, size));
    return [size * (await new Load(workers, await watched(scope, table, size)).rate(meter))];
  },
};

interface Owner {
  client: Client;
  /** The next of the orders that only this client changes, so that no row measures conflicts. */
  nextId(): number;
}

async function filledTable(setting: Setting, images = false) {
  const table = await storeOf(setting).createTable(setting.scope, { images });
  const share = setting.scaled(ORDERS_A_CLIENT);
  const size = share * MANY_CLIENTS;
  await fill(setting.scope, table, size);
  const owners = (await connectMany(setting.scope, table, MANY_CLIENTS)).map((client, index): Owner => {
    let turns = 0;
    return { client, nextId: () => index * share + (turns++ % share) };
  });
  return { table, size, owners };
}

export async function updateLoad(setting: Setting, view: View): Promise<Load> {
  const { table, owners } = await filledTable(setting, view.kind === 'images');
  const workers = owners.map(({ client, nextId }) => {
    return (sequence: number) => client.update(nextId(), sequence + 1);
  });
  return new Load(workers, await watched(setting.scope, table, 1, view));
}

function updateRow(name: string, label: string, view: View): Row {
  return {
    name,
    figures: [{ label, unit: 'updates/s' }],
    measure: async (setting) => [await (await updateLoad(setting, view)).rate(setting.meter)],
  };
}

export const updateImages = updateRow('update-images', 'Updates with both images', { kind: 'images' });

export const updateLookup = updateRow('update-lookup', 'Updates with updateLookup', { kind: 'lookup' });

export const transactions: Row = {
  name: 'transactions',
  figures: [{ label: 'Transactions of an insert and an update', unit: 'commits/s' }],
  async measure(setting) {
    const { table, size, owners } = await filledTable(setting);
    const workers = owners.map(({ client, nextId }) => {
      return (sequence: number) => client.transact(size + sequence, nextId(), sequence + 1);
    });
    return [await new Load(workers, await watched(setting.scope, table, 2)).rate(setting.meter)];
  },
};

export const read: Row = {
  name: 'read',
  figures: [{ label: 'Point reads', unit: 'reads/s' }],
  async measure(setting) {
    const { size, owners } = await filledTable(setting);
    const workers = owners.map(({ client }) => {
      return (sequence: number) => client.read((sequence * READ_STRIDE) % size);
    });
    return [await new Load(workers).rate(setting.meter)];
  },
};
