import { type Meter, perSecond } from '../harness/meter.js';
import type { Scope } from '../harness/scope.js';
import {
  BATCH_DOCUMENTS_MAX,
  type Client,
  type Stream,
  type StreamOptions,
  type Table,
  type View,
} from '../stores/store.js';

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

  /** Operations a second. The clock runs until the last event is in, so a server gains nothing by lagging. */
  async rate(meter: Meter): Promise<number> {
    await this.run(meter.warmUpMs);
    const warmUpOperations = this.#operations;
    const elapsedMs = await meter.time(() => this.run(meter.durationMs));
    return perSecond(this.#operations - warmUpOperations, elapsedMs);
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

export function connectMany(scope: Scope, table: Table, count: number): Promise<Client[]> {
  return Promise.all(Array.from({ length: count }, () => table.connect(scope)));
}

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

/** Inserts the orders 0 to `count - 1`, in order, in commits of `batchSize`. */
export function fill(scope: Scope, table: Table, count: number, batchSize = BATCH_DOCUMENTS_MAX): Promise<void> {
  return scope.within(async (brief) => {
    const client = await table.connect(brief);
    for (let id = 0; id < count; id += batchSize) await client.insertBatch(id, Math.min(batchSize, count - id));
  });
}
