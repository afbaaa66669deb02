import { CUSTOMERS } from '../stores/orders.js';
import { NoEquivalent, type Stream, type Table, type View } from '../stores/store.js';
import { Load, watch, watched } from './load.js';
import { type Row, type Setting, storeOf } from './row.js';
import { inserters } from './throughput.js';

async function watchMany(setting: Setting, table: Table, viewFor: (index: number) => View): Promise<Stream[]> {
  if (!storeOf(setting).suitsManyStreams) throw new NoEquivalent('each stream is a process that decodes the whole log');
  const streams: Stream[] = [];
  const count = setting.scaled(CUSTOMERS);
  while (streams.length < count) streams.push(await watch(setting.scope, table, { view: viewFor(streams.length) }));
  return streams;
}

export const idleStreams: Row = {
  name: 'idle-streams',
  figures: [{ label: 'Single inserts beside many idle streams', unit: 'docs/s' }],
  async measure(setting) {
    const { scope, meter } = setting;
    const table = await storeOf(setting).createTable(scope);
    const idle = await watchMany(setting, await storeOf(setting).createTable(scope), () => ({ kind: 'plain' }));
    const rate = await new Load(await inserters(setting, table), await watched(scope, table, 1)).rate(meter);
    await Promise.all(idle.map(({ events }) => events.reach(0)));
    return [rate];
  },
};

export const filteredStreams: Row = {
  name: 'filtered-streams',
  figures: [{ label: 'Single inserts into many filtered streams', unit: 'docs/s' }],
  async measure(setting) {
    const table = await storeOf(setting).createTable(setting.scope);
    const streams = await watchMany(setting, table, (index) => ({ kind: 'customer', customerId: index % CUSTOMERS }));
    const delivery = (orders: number) =>
      Promise.all(streams.map(({ events }, index) => events.reach(ordersOfCustomer(index % CUSTOMERS, orders))));
    return [await new Load(await inserters(setting, table), delivery).rate(setting.meter)];
  },
};

const ordersOfCustomer = (customerId: number, orders: number) => Math.ceil((orders - customerId) / CUSTOMERS);
