import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { median, percent, perSecond } from '../harness/meter.js';
import { diskBytes, MiB } from '../harness/programs.js';
import type { Scope } from '../harness/scope.js';
import type { TeselaNode } from '../servers/tesela.js';
import type { MongoTable } from '../stores/mongo-store.js';
import { BATCH_CLIENTS, connectMany, inserters, insertSpan, Load, readers, type Worker, watched } from './load.js';
import { startOwnNode } from './own-node.js';
import { readToEnd } from './replay.js';
import { type Figure, type Row, type Setting, step } from './row.js';

const SMALL = 1_000_000;
const LARGE = 10_000_000;
/** The bulk rate at a size is that of the documents just before it. */
const BULK_DOCUMENTS = 500_000;
const KILLS = 3;

const RATES = [
  { key: 'bulk', label: 'Bulk insert', unit: 'docs/s' },
  { key: 'insert', label: 'Single inserts', unit: 'docs/s' },
  { key: 'lookup', label: 'Lookup by _id', unit: 'reads/s' },
  { key: 'replay', label: 'Replay', unit: 'events/s' },
] as const satisfies Figure[];

type Rates = Record<(typeof RATES)[number]['key'], number>;

/** One collection that only grows, so that it has as many events as documents. */
class GrowingTable {
  /** Of all events, as the last replay delivered them. */
  eventBytes = 0;
  #size = 0;

  constructor(
    private readonly table: MongoTable,
    private readonly beginning: string,
  ) {}

  async ratesAt(size: number, setting: Setting): Promise<Rates> {
    const { scope, meter, scaled } = setting;
    const bulk = await this.#growTo(size, scaled(BULK_DOCUMENTS), setting);
    const clients = await connectMany(scope, this.table);
    const insert = await scope.within(async (brief) => {
      const load = new Load(inserters(clients, this.#size), await watched(brief, this.table, 1));
      const rate = await load.rate(meter);
      this.#size += load.operations;
      return rate;
    });
    const lookup = await new Load(readers(clients, this.#size)).rate(meter);
    return { bulk, insert, lookup, replay: await this.#replayRate(setting) };
  }

  /** From the start of the new process until it has read the last acknowledged insert and taken another. */
  async restartMs(node: TeselaNode, { scope, meter }: Setting): Promise<number> {
    const firstId = this.#size;
    let acknowledgedId = 0;
    const workers = (await connectMany(scope, this.table)).map(
      (client): Worker =>
        async (sequence) => {
          await client.insert(firstId + sequence);
          acknowledgedId = firstId + sequence;
        },
    );
    const load = new Load(workers);
    const writing = load.run(Infinity);
    // At any point between two checkpoints.
    await Promise.race([writing, sleep(meter.durationMs * (0.5 + Math.random() / 2))]);
    await node.program?.stop('SIGKILL');
    await writing.catch(() => {});
    this.#size += load.operations;
    return meter.time(() => this.#startAndServe(node, scope, acknowledgedId));
  }

  /** The same after a stop by SIGTERM, which is not timed. */
  async cleanRestartMs(node: TeselaNode, { scope, meter }: Setting): Promise<number> {
    await node.program?.stop();
    return meter.time(() => this.#startAndServe(node, scope, this.#size - 1));
  }

  async #startAndServe(node: TeselaNode, scope: Scope, readId: number): Promise<void> {
    await node.start();
    const client = await this.table.connect(scope);
    await client.read(readId);
    await client.insert(this.#size++);
  }

  async #growTo(size: number, timedCount: number, { scope, meter }: Setting): Promise<number> {
    const clients = await connectMany(scope, this.table, BATCH_CLIENTS);
    const add = async (count: number) => {
      await insertSpan(clients, this.#size, this.#size + count, this.table.shape.batchSize);
      this.#size += count;
    };
    await add(Math.max(0, size - timedCount - this.#size));
    return perSecond(timedCount, await meter.time(() => add(timedCount)));
  }

  /** Of the whole history, as many times as fit in the measured time. */
  async #replayRate({ scope, meter }: Setting): Promise<number> {
    const replay = { after: this.beginning, count: this.#size };
    const samples = await meter.repeat((time) =>
      scope.within(async (brief) => {
        const stream = await this.table.prepareStream(brief, { view: { kind: 'plain' }, replay });
        const elapsedMs = await time(() => readToEnd(stream, replay.count));
        this.eventBytes = stream.bytes;
        return elapsedMs;
      }),
    );
    return perSecond(replay.count, median(samples));
  }
}

export const tenMillion: Row = {
  name: 'ten-million',
  alone: true,
  once: true,
  patienceMs: 1_200_000,
  figures: [
    ...RATES.flatMap(({ key, label, unit }): Figure[] => [
      { label: `${label} at 1 million`, unit },
      { label: `${label} at 10 million`, unit },
      { key, label: `${label} at 10 million, as a share of the rate at 1 million`, unit: '%' },
    ]),
    { key: 'memory', label: 'Peak memory up to 10 million', unit: 'MiB' },
    { key: 'restart', label: `Restart after kill -9 at 10 million, slowest of ${KILLS}`, unit: 'ms' },
    { key: 'clean-restart', label: 'Restart after a clean stop at 10 million', unit: 'ms' },
    { label: 'History on disk at 10 million', unit: 'MiB' },
    { label: 'The events that it holds', unit: 'MiB' },
    { key: 'history', label: 'History on disk, as a share of the events that it holds', unit: '%' },
  ],
  async measure(setting) {
    const { node, table } = await startOwnNode(setting);
    const growing = new GrowingTable(table, await setting.scope.within((brief) => table.bookmark(brief)));
    const ratesAt = async (size: number) => {
      const rates = await step(setting, {}, (brief) => growing.ratesAt(setting.scaled(size), brief));
      console.error(
        `  at ${size.toLocaleString('en')}: ${RATES.map(({ key }) => `${key} ${Math.round(rates[key])}/s`).join(', ')}`,
      );
      return rates;
    };
    const [small, large] = [await ratesAt(SMALL), await ratesAt(LARGE)];
    const peakBytes = node.memoryBytes('peak');
    const [historyBytes = 0] = await diskBytes(join(node.dataDir, 'state/history'));
    const restartsMs: number[] = [];
    while (restartsMs.length < KILLS)
      restartsMs.push(await step(setting, {}, (brief) => growing.restartMs(node, brief)));
    return [
      ...RATES.flatMap(({ key }) => [small[key], large[key], percent(large[key], small[key])]),
      peakBytes / MiB,
      Math.max(...restartsMs),
      await step(setting, {}, (brief) => growing.cleanRestartMs(node, brief)),
      historyBytes / MiB,
      growing.eventBytes / MiB,
      percent(historyBytes, growing.eventBytes),
    ];
  },
};
