import { type Meter, perSecond, type Stopwatch } from '../harness/meter.js';
import type { Scope } from '../harness/scope.js';
import type { BasicClient, Client, Stream, StreamOptions, Table, View } from '../stores/store.js';

export const MANY_CLIENTS = 64;
export const BATCH_CLIENTS = 4;
/** A prime, so that reads jump about and still visit every order. */
export const READ_STRIDE = 7919;

/** One operation. `sequence` counts the operations of all workers from 0, with no gaps. */
export type Worker = (sequence: number) => Promise<unknown>;

/** Resolves when the streams have delivered exactly what that many operations produce. */
export type Delivery = (operations: number) => Promise<unknown>;

/** A closed loop: each worker starts its next operation when its last is acknowledged. */
export class Load {
  #operations = 0;

  constructor(
    private readonly workers: Worker[],
    private readonly delivery?: Delivery,
  ) {}

  get operations(): number {
    return this.#operations;
  }

  /** Operations a second, after a warm-up. */
  async rate(meter: Meter): Promise<number> {
    await this.run(meter.warmUpMs);
    return this.rateOver(meter.durationMs, meter.time);
  }

  /** The clock runs until the last event is in, so a server gains nothing by lagging. */
  async rateOver(durationMs: number, time: Stopwatch): Promise<number> {
    const earlierOperations = this.#operations;
    const elapsedMs = await time(() => this.run(durationMs));
    return perSecond(this.#operations - earlierOperations, elapsedMs);
  }

  async run(durationMs: number): Promise<void> {
    const endMs = performance.now() + durationMs;
    await Promise.all(
      this.workers.map(async (work) => {
        do await work(this.#operations++);
        while (performance.now() < endMs);
      }),
    );
    await this.delivery?.(this.#operations);
  }
}

export function connectMany(scope: Scope, table: Table, count = MANY_CLIENTS): Promise<Client[]> {
  return Promise.all(Array.from({ length: count }, () => table.connect(scope)));
}

export async function connectDriver(scope: Scope, table: Table): Promise<BasicClient[]> {
  return Array<BasicClient>(MANY_CLIENTS).fill(await table.connectDriver(scope, MANY_CLIENTS));
}

/** Workers that insert the documents from `firstId` up. */
export const inserters = (clients: BasicClient[], firstId = 0): Worker[] =>
  clients.map((client) => (sequence) => client.insert(firstId + sequence));

/** Workers that read all over a table of `size` documents. */
export const readers = (clients: BasicClient[], size: number): Worker[] =>
  clients.map((client) => (sequence) => client.read((sequence * READ_STRIDE) % size));

export async function watch(scope: Scope, table: Table, options: StreamOptions): Promise<Stream> {
  const stream = await table.prepareStream(scope, options);
  await stream.start();
  return stream;
}

/** Attaches a watcher that must see that many events for each operation. */
export async function watched(
  scope: Scope,
  table: Table,
  eventsEach: number,
  view: View = { kind: 'plain' },
): Promise<Delivery> {
  const { events } = await watch(scope, table, { view });
  return (operations) => events.reach(operations * eventsEach);
}

/** Inserts the documents from `firstId` to just before `endId`. Each client takes the next batch when it is free. */
export async function insertSpan(clients: Client[], firstId: number, endId: number, batchSize: number): Promise<void> {
  let nextId = firstId;
  const insertRest = async (client: Client) => {
    while (nextId < endId) {
      const id = nextId;
      nextId += batchSize;
      await client.insertBatch(id, Math.min(batchSize, endId - id));
    }
  };
  await Promise.all(clients.map(insertRest));
}

/** Inserts the documents 0 to `count - 1`, in order, in commits of at most `commitSize`. */
export function fill(scope: Scope, table: Table, count: number, commitSize = Infinity): Promise<void> {
  const batchSize = Math.min(commitSize, table.shape.batchSize);
  return scope.within(async (brief) => insertSpan([await table.connect(brief)], 0, count, batchSize));
}
