import assert from 'node:assert';
import { type ClientSession, type Collection, type Db, MongoError, MongoServerError } from 'mongodb';
import { type Evidence, type Intent, type Outcome, type Stamped, targetOf, type Write } from './checker/evidence.js';
import { insist, isTransient, type Node } from './cluster.js';
import type { Random } from './random.js';

export const COLLECTIONS = ['accounts', 'counters', 'entries'] as const;
export type CollectionName = (typeof COLLECTIONS)[number];

/** Few enough that writers keep meeting on the same documents. */
const ACCOUNTS = 32;
const COUNTERS = 4;
const OPENING_BALANCE = 1000;
const BATCH_DOCUMENTS_MAX = 20;
const COMMIT_TRIES = 3;

const acknowledged = (changed: number): Outcome => ({ is: 'acknowledged', changed });

/** Transfers, hot counters and numbered entries, each noted in the evidence before it is sent. */
export class Workload {
  #lastEntry = 0;
  /** Entries that no write has yet tried to delete. */
  readonly #entries: number[] = [];

  constructor(
    private readonly database: Db,
    private readonly evidence: Evidence,
  ) {}

  /** An `_id` among those in use. */
  keyIn(name: CollectionName, random: Random): number {
    return random.between(0, { accounts: ACCOUNTS - 1, counters: COUNTERS - 1, entries: this.#lastEntry }[name]);
  }

  async openAccounts(signal: AbortSignal): Promise<void> {
    for (let _id = 0; _id < ACCOUNTS; _id++) {
      const open = async (by: number) => {
        const opening = { $setOnInsert: { by, version: 1, balance: OPENING_BALANCE } };
        return acknowledged(
          (await this.#collection('accounts').updateOne({ _id }, opening, { upsert: true })).upsertedCount,
        );
      };
      await insist(() => this.#write({ targets: [targetOf('accounts', _id)] }, open), signal);
    }
  }

  /** Makes one write of any kind. */
  write(random: Random): Promise<unknown> {
    return random.pick([
      () => this.#transfer(random),
      () => this.#transfer(random),
      () => this.#count(random),
      () => this.#count(random),
      () => this.insert(1),
      () => this.insert(random.between(2, BATCH_DOCUMENTS_MAX)),
      () => this.#delete(random),
    ])();
  }

  insert(count: number): Promise<Write> {
    const ids = Array.from({ length: count }, () => ++this.#lastEntry);
    return this.#write({ targets: ids.map((id) => targetOf('entries', id)) }, async (by) => {
      const { insertedCount } = await this.#collection('entries').insertMany(
        ids.map((_id) => ({ _id, by, version: 1 })),
      );
      this.#entries.push(...ids);
      return acknowledged(insertedCount);
    });
  }

  /** Reads a whole collection as one snapshot. */
  async audit(node: Node, collection: CollectionName): Promise<void> {
    const startedAt = this.evidence.now();
    const source = node.client.db(this.database.databaseName).collection<Stamped>(collection);
    const documents = await source.find({}, { readConcern: { level: 'snapshot' } }).toArray();
    this.evidence.reads.push({ startedAt, node: node.id, collection, isWhole: true, documents });
  }

  #count(random: Random): Promise<Write> {
    const _id = this.keyIn('counters', random);
    return this.#write({ targets: [targetOf('counters', _id)] }, async (by) => {
      const update = { $inc: { version: 1 }, $set: { by } };
      const returned = await this.#collection('counters').findOneAndUpdate({ _id }, update, {
        upsert: true,
        returnDocument: 'after',
      });
      assert(returned, 'an upsert returns its document');
      return { is: 'acknowledged', changed: 1, returned };
    });
  }

  async #delete(random: Random): Promise<void> {
    const _id = random.take(this.#entries);
    if (_id === undefined) return;
    await this.#write({ deletes: targetOf('entries', _id) }, async () =>
      acknowledged((await this.#collection('entries').deleteOne({ _id })).deletedCount),
    );
  }

  /** The client does the arithmetic, so the balances add up only if transactions are isolated. */
  #transfer(random: Random): Promise<Write> {
    const from = this.keyIn('accounts', random);
    const to = (from + random.between(1, ACCOUNTS - 1)) % ACCOUNTS;
    const amount = random.between(1, 100);
    const entry = ++this.#lastEntry;
    const targets = [targetOf('accounts', from), targetOf('accounts', to), targetOf('entries', entry)];
    const accounts = this.#collection('accounts');
    return this.#transact(targets, async (by, session) => {
      for (const [_id, gain] of [
        [from, -amount],
        [to, amount],
      ] as const) {
        const account = await accounts.findOne({ _id }, { session });
        assert(account?.balance !== undefined, `account ${_id} was opened, and is gone`);
        await accounts.updateOne(
          { _id },
          { $set: { by, version: account.version + 1, balance: account.balance + gain } },
          { session },
        );
      }
      await this.#collection('entries').insertOne({ _id: entry, by, version: 1 }, { session });
    });
  }

  #transact(targets: string[], body: (by: number, session: ClientSession) => Promise<void>): Promise<Write> {
    return this.#write({ isTransaction: true, targets }, (by) =>
      this.database.client.withSession(async (session) => {
        session.startTransaction();
        try {
          await body(by, session);
        } catch (error) {
          if (isTransient(error)) return { is: 'refused' };
          throw error;
        }
        return (await commit(session)) ? acknowledged(targets.length) : { is: 'refused' };
      }),
    );
  }

  /** If `send` throws, the outcome stays unknown. */
  async #write(intent: Intent, send: (by: number) => Promise<Outcome>): Promise<Write> {
    const write = this.evidence.begin(intent);
    this.evidence.end(write, await send(write.id));
    return write;
  }

  #collection(name: CollectionName): Collection<Stamped> {
    return this.database.collection(name);
  }
}

/** False if the node said to run the transaction again, which promises that it did not commit and never will. */
async function commit(session: ClientSession): Promise<boolean> {
  for (let tries = 1; ; tries++) {
    try {
      await session.commitTransaction();
      return true;
    } catch (error) {
      if (error instanceof MongoServerError && error.hasErrorLabel('TransientTransactionError')) return false;
      const mayRetry = error instanceof MongoError && error.hasErrorLabel('UnknownTransactionCommitResult');
      if (!mayRetry || tries === COMMIT_TRIES) throw error;
    }
  }
}
