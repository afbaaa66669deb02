import { setTimeout as sleep } from 'node:timers/promises';
import type { EventCounter } from '../harness/event-counter.js';
import { type Meter, median, percentile } from '../harness/meter.js';
import type { Table } from '../stores/store.js';
import { watch } from './load.js';
import { type Row, type Setting, storeOf } from './row.js';

/** Lets the reader ask again, so that every write finds the server idle and the reader waiting. */
const PAUSE_MS = 1;

/** From sending a write to receiving its event. The acknowledgement is no start line: the event may overtake it. */
export function writeToEventMs(meter: Meter, write: (sequence: number) => Promise<unknown>, events: EventCounter) {
  let writes = events.count;
  return meter.sample(async (time) => {
    await sleep(PAUSE_MS);
    let acknowledged: Promise<unknown> | undefined;
    const elapsedMs = await time(() => {
      acknowledged = write(writes++).catch((error) => events.fail(error));
      return events.reach(writes);
    });
    await acknowledged;
    await events.reach(writes);
    return elapsedMs;
  });
}

export async function insertToEventMs({ scope, meter }: Setting, table: Table): Promise<number[]> {
  const { events } = await watch(scope, table, { view: { kind: 'plain' }, urgent: true });
  return writeToEventMs(meter, (await table.connect(scope)).insert, events);
}

export const latency: Row = {
  name: 'latency',
  figures: [
    { key: 'median', label: 'Write to event, median', unit: 'ms' },
    { key: 'p99', label: 'Write to event, p99', unit: 'ms' },
  ],
  async measure(setting) {
    const samples = await insertToEventMs(setting, await storeOf(setting).createTable(setting.scope));
    return [median(samples), percentile(samples, 99)];
  },
};
