import type { MongoClient } from 'mongodb';
import type { Display } from '../delivery/display.js';
import type { Token } from '../events/token.js';
import { copiedAt } from '../events/token-parts.js';
import type { Scope } from '../input/namespace.js';
import { formatBar } from '../output/progress.js';
import { formatElapsed, formatNumber } from '../units.js';
import { collectionsIn } from './survey.js';

async function countDocuments(client: MongoClient, scope: Scope): Promise<number> {
  let total = 0;
  for (const { database, collection } of await collectionsIn(client, scope)) {
    total += await client.db(database).collection(collection).estimatedDocumentCount();
  }
  return total;
}

/** Shows how far a snapshot has got. It counts the documents that the node has passed, whether it sent them or not. */
export class SnapshotMeter {
  #total: number | undefined;
  /** When this watch first saw the snapshot under way, and how far it was. */
  #first: { readonly atMs: number; readonly copied: number } | undefined;

  constructor(
    private readonly scope: Scope,
    private readonly partitionCount: number,
    private readonly display: Display,
    private readonly client: () => MongoClient | undefined,
  ) {}

  get isUnderWay(): boolean {
    return this.#first !== undefined;
  }

  advance(position: Token): void {
    const copied = copiedAt(position);
    if (copied === undefined) {
      if (!this.#first) return;
      this.display.showProgress(undefined);
      this.display.note(`The snapshot is complete, after ${formatElapsed(performance.now() - this.#first.atMs)}.`);
      this.#first = undefined;
      return;
    }
    if (!this.#first) void this.#estimate();
    this.#first ??= { atMs: performance.now(), copied };
    this.display.showProgress(
      this.#describe(copied, copied - this.#first.copied, performance.now() - this.#first.atMs),
    );
  }

  /** Without a total, there is still a count to show. */
  async #estimate(): Promise<void> {
    const client = this.client();
    const total = client && (await countDocuments(client, this.scope).catch(() => undefined));
    this.#total = total && Math.ceil(total / this.partitionCount);
  }

  #describe(copied: number, gained: number, elapsedMs: number): string {
    if (!this.#total || copied > this.#total) return `Copying: ${formatNumber(copied)} documents`;
    const share = copied / this.#total;
    const left = gained > 0 ? `, ${formatElapsed((elapsedMs * (this.#total - copied)) / gained)} left` : '';
    return `Copying ${formatBar(share)} ${Math.floor(100 * share)}% of ${formatNumber(this.#total)} documents${left}`;
  }
}
