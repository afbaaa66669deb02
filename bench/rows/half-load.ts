import { setTimeout as sleep } from 'node:timers/promises';
import type { EventCounter } from '../harness/event-counter.js';
import { median, percentile } from '../harness/meter.js';
import type { MongoTable } from '../stores/mongo-store.js';
import { connectMany, inserters, Load, type Worker, watch } from './load.js';
import { bareStream, historyOf, readToEnd } from './replay.js';
import { mongoStoreOf, type Row, type Setting } from './row.js';

/**
 * An open loop: writes fall due at a steady rate whatever the server does, and each is timed from then, so a pause
 * counts against every write that it holds up. The nth event to arrive ends the nth write.
 */
async function pacedLatenciesMs(workers: Worker[], events: EventCounter, rate: number, durationMs: number) {
  const first = events.count;
  const total = Math.ceil((rate * durationMs) / 1000);
  const startMs = performance.now();
  const dueMs = (index: number) => startMs + (index * 1000) / rate;
  const latencies: number[] = [];
  events.onArrival = (count) => {
    const nowMs = performance.now();
    while (first + latencies.length < count) latencies.push(nowMs - dueMs(latencies.length));
  };

  // One timer for all the workers that are early.
  let tick: Promise<void> | undefined;
  const nextTick = () => {
    tick ??= sleep(1).then(() => {
      tick = undefined;
    });
    return tick;
  };
  let taken = 0;
  const writeRest = async (work: Worker) => {
    while (taken < total) {
      const index = taken++;
      while (performance.now() < dueMs(index)) await nextTick();
      await work(first + index);
    }
  };
  await Promise.all(workers.map(writeRest));
  await events.reach(first + total);
  return latencies;
}

/** Prepares another reader before the live table has any events, and returns what runs it beside the measurement. */
type Neighbour = (setting: Setting, live: MongoTable) => Promise<(isMeasuring: () => boolean) => Promise<void>>;

function halfLoadRow(name: string, situation: string, prepareNeighbour?: Neighbour): Row {
  return {
    name,
    alone: true,
    figures: [
      { key: 'load', label: `Half load, ${situation}`, unit: 'docs/s' },
      { key: 'median', label: `Write to event at half load, ${situation}, median`, unit: 'ms' },
      { key: 'p99', label: `Write to event at half load, ${situation}, p99`, unit: 'ms' },
    ],
    async measure(setting) {
      const { scope, meter } = setting;
      const table = await mongoStoreOf(setting).createTable(scope);
      const runNeighbour = await prepareNeighbour?.(setting, table);
      const { events } = await watch(scope, table, { view: { kind: 'plain' }, urgent: true });
      const workers = inserters(await connectMany(scope, table));
      const rate = (await new Load(workers, (count) => events.reach(count)).rate(meter.aside(0.5))) / 2;

      let samples: number[] = [];
      const measure = async () => {
        await pacedLatenciesMs(workers, events, rate, meter.warmUpMs / 2);
        await meter.time(async () => {
          samples = await pacedLatenciesMs(workers, events, rate, meter.durationMs);
        });
      };
      await Promise.all([measure(), runNeighbour?.(() => samples.length === 0 && scope.isOpen)]);
      return [rate, median(samples), percentile(samples, 99)];
    },
  };
}

export const halfLoad = halfLoadRow('half-load', 'with no other reader');

export const besideCatchUp = halfLoadRow('beside-catch-up', 'beside a reader catching up', async (setting) => {
  const { busy } = await historyOf(setting);
  return async (isMeasuring) => {
    while (isMeasuring()) {
      await setting.scope.within(async (brief) => readToEnd(await bareStream('plain')(brief, busy), busy.replay.count));
    }
  };
});

export const besideStalled = halfLoadRow('beside-stalled', 'beside a stalled reader', async ({ scope }, live) => {
  const { cursor, connection } = await live.prepareCursor(scope);
  await cursor.open([{ $changeStream: {} }], 0);
  return async () => {
    connection.stall();
    // The reply holds the backlog of the full load and is never read, so this ends only when the connection does.
    cursor.next().catch(() => {});
  };
});
