import { percent } from '../harness/meter.js';
import { CUSTOMERS, TENANTS } from '../stores/orders.js';
import { NoEquivalent, type OwnerField, type Stream } from '../stores/store.js';
import { connectMany, inserters, Load, watch } from './load.js';
import { type Row, type Setting, step, storeOf } from './row.js';
import { insertRate } from './throughput.js';

function requireManyStreams(setting: Setting): void {
  if (!storeOf(setting).suitsManyStreams) throw new NoEquivalent('each stream is a process that decodes the whole log');
}

/** Single inserts, with a stream for each of the `owners` that orders belong to in turn. */
async function fanOutRate(setting: Setting, field: OwnerField, owners: number): Promise<number> {
  const { scope, meter, scaled } = setting;
  const table = await storeOf(setting).createTable(scope);
  const streams: Stream[] = [];
  while (streams.length < scaled(owners)) {
    streams.push(await watch(scope, table, { view: { kind: 'own', field, value: streams.length % owners } }));
  }
  const delivery = (orders: number) =>
    Promise.all(streams.map(({ events }, index) => events.reach(Math.ceil((orders - (index % owners)) / owners))));
  return new Load(inserters(await connectMany(scope, table)), delivery).rate(meter);
}

export const tenantStreams: Row = {
  name: 'tenant-streams',
  figures: [
    { key: 'rate', label: `Single inserts into ${TENANTS} filtered streams`, unit: 'docs/s' },
    { key: 'share', label: `Share of the insert rate that ${TENANTS} filtered streams leave`, unit: '%' },
  ],
  async measure(setting) {
    requireManyStreams(setting);
    const plainRate = () => step(setting, { meter: setting.meter.aside(0.5) }, insertRate);
    const before = await plainRate();
    const rate = await step(setting, {}, (brief) => fanOutRate(brief, 'tenantId', TENANTS));
    return [rate, percent(rate, (before + (await plainRate())) / 2)];
  },
};

export const filteredStreams: Row = {
  name: 'filtered-streams',
  figures: [{ label: `Single inserts into ${CUSTOMERS.toLocaleString('en')} filtered streams`, unit: 'docs/s' }],
  async measure(setting) {
    requireManyStreams(setting);
    return [await fanOutRate(setting, 'customerId', CUSTOMERS)];
  },
};
