import type { Scope } from '../harness/scope.js';
import { BATCH_DOCUMENTS_MAX, type Shape } from '../stores/shapes.js';
import type { BasicClient, Client, Table, View } from '../stores/store.js';
import { BATCH_CLIENTS, connectMany, fill, inserters, Load, MANY_CLIENTS, readers, watched } from './load.js';
import { type Row, type Setting, storeOf } from './row.js';

/** The orders that are there to be updated or read, for each client. */
const ORDERS_A_CLIENT = 160;

export type Connect = (scope: Scope, table: Table) => Promise<BasicClient[]>;

/** Single inserts into a new table that has one watcher. */
export async function insertLoad(setting: Setting, connect: Connect = connectMany, shape?: Shape): Promise<Load> {
  const { scope } = setting;
  const table = await storeOf(setting).createTable(scope, { shape });
  return new Load(inserters(await connect(scope, table)), await watched(scope, table, 1));
}

export async function insertRate(setting: Setting, connect?: Connect, shape?: Shape): Promise<number> {
  return (await insertLoad(setting, connect, shape)).rate(setting.meter);
}

export function insertRow(name: string, label: string, connect?: Connect, shape?: Shape): Row {
  return {
    name,
    figures: [{ label, unit: 'docs/s' }],
    measure: async (setting) => [await insertRate(setting, connect, shape)],
  };
}

export const insert = insertRow('insert', `Single inserts, ${MANY_CLIENTS} clients`);

export const insertOneClient = insertRow('insert-one-client', 'Single inserts, 1 client', (scope, table) =>
  connectMany(scope, table, 1),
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
  const owners = (await connectMany(setting.scope, table)).map((client, index): Owner => {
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

export const updateHot: Row = {
  name: 'update-hot',
  figures: [{ label: 'Updates of one hot document', unit: 'updates/s' }],
  async measure(setting) {
    const { scope, meter } = setting;
    const table = await storeOf(setting).createTable(scope);
    await fill(scope, table, 1);
    const clients = await connectMany(scope, table);
    const workers = clients.map((client) => (sequence: number) => client.update(0, sequence + 1));
    return [await new Load(workers, await watched(scope, table, 1)).rate(meter)];
  },
};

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
    const clients = owners.map(({ client }) => client);
    return [await new Load(readers(clients, size)).rate(setting.meter)];
  },
};
