import { setTimeout as sleep } from 'node:timers/promises';
import { median, percent, type Stopwatch, unrecorded } from '../harness/meter.js';
import { MongoCrowd } from '../stores/mongo-crowd.js';
import { connectMany, inserters, Load, watched } from './load.js';
import { startOwnNode } from './own-node.js';
import { mongoStoreOf, type Row } from './row.js';
import { insertLoad } from './throughput.js';

const STREAMS = 10_000;
const CROWD = `${STREAMS.toLocaleString('en')} quiet streams`;
/** Longer than any turn. */
const LONG_WAIT_MS = 60_000;

/** Each of the `turns` with the streams is set against the turns without them on either side, which cancels drift. */
function idleStreamsRow(name: string, manner: string, turns: number, awaitMs?: number): Row {
  return {
    name,
    alone: true,
    once: true,
    figures: [
      { key: 'rate', label: `Single inserts beside ${CROWD} that ${manner}`, unit: 'docs/s' },
      { key: 'cost', label: `Cost to a writer of ${CROWD} that ${manner}`, unit: '%' },
    ],
    async measure(setting) {
      const { scope, meter, scaled } = setting;
      const crowd = await MongoCrowd.connect(scope, mongoStoreOf(setting), scaled(STREAMS));
      const load = await insertLoad(setting);
      const turn = async (time: Stopwatch) => {
        await load.run(meter.warmUpMs / 4);
        return load.rateOver(meter.durationMs / 2, time);
      };
      const rates: number[] = [];
      const shares: number[] = [];
      for (let before = await turn(unrecorded); rates.length < turns; ) {
        const rate = await crowd.whileWatching(awaitMs, () => turn(meter.time));
        const after = await turn(unrecorded);
        rates.push(rate);
        shares.push(percent(rate, (before + after) / 2));
        before = after;
      }
      return [median(rates), 100 - median(shares)];
    },
  };
}

export const idleStreams = idleStreamsRow('idle-streams', 'wait', 7, LONG_WAIT_MS);

export const pollingStreams = idleStreamsRow('polling-streams', 'ask again each second', 3);

export const streamMemory: Row = {
  name: 'stream-memory',
  alone: true,
  once: true,
  figures: [{ label: `Memory for each of ${CROWD}, with its connection`, unit: 'KB' }],
  async measure(setting) {
    const { scope, meter, scaled } = setting;
    const { node, store, table } = await startOwnNode(setting);
    // What any busy node grows by is not the streams' doing.
    await new Load(inserters(await connectMany(scope, table)), await watched(scope, table, 1)).run(meter.warmUpMs);
    const beforeBytes = node.memoryBytes('now');
    const crowd = await MongoCrowd.connect(scope, store, scaled(STREAMS));
    const afterBytes = await crowd.whileWatching(undefined, async () => {
      await sleep(meter.durationMs);
      return node.memoryBytes('now');
    });
    return [(afterBytes - beforeBytes) / scaled(STREAMS) / 1000];
  },
};
