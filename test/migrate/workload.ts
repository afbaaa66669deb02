import { setTimeout as sleep } from 'node:timers/promises';
import { BSON } from 'mongodb';
import { mixedId } from './support.js';

const ACCOUNTS = 20;
const SEATS = 12;
const SPARES = ['spare0', 'spare1', 'spare2'];

/** The errors that racing changes of schema may meet: a collection or an index that is missing, or is there already. */
const RACE_CODES = new Set([26, 27, 48, 85]);

/** Seeded writes of every kind that a copy finds hard. The balances of `accounts` always add up to zero. */
export class Workload {
  /** How many writes it has made. */
  count = 0;
  #state;
  #running;
  #isStopping = false;

  constructor(db, { seed, items, pauseMs = 1 }) {
    this.db = db;
    this.items = items;
    this.pauseMs = pauseMs;
    this.#state = seed;
  }

  below(bound) {
    this.#state = (Math.imul(this.#state, 1_664_525) + 1_013_904_223) >>> 0;
    return Math.floor((this.#state / 2 ** 32) * bound);
  }

  async setUp() {
    const { db } = this;
    const range = (length, make) => Array.from({ length }, (_, n) => make(n));
    await db.collection('accounts').insertMany(range(ACCOUNTS, (_id) => ({ _id, balance: 0 })));
    await db.collection('seats').createIndex({ seat: 1 }, { unique: true });
    await db.collection('seats').insertMany(range(SEATS, (n) => ({ _id: n, seat: n })));
    await db.createCollection('log', { capped: true, size: 1 << 20, max: 25 });
    await db.createCollection('names', { collation: { locale: 'en', strength: 2 } });
    await db.collection('names').createIndex({ n: 1 }, { collation: { locale: 'simple' } });
    await db.createCollection('rich', { viewOn: 'accounts', pipeline: [{ $match: { balance: { $gt: 0 } } }] });
    await db.collection('items').createIndex({ n: -1, tags: 1 }, { sparse: true });
    const item = (n) => ({ _id: mixedId(n), n: BSON.Long.fromInt(n), tags: ['a', 'b'], pad: 'x'.repeat(200) });
    await db.collection('items').insertMany(range(this.items, item));
  }

  start() {
    this.#running = (async () => {
      for (; !this.#isStopping; this.count++) {
        await this.#step().catch((error) => {
          if (!RACE_CODES.has(error.code)) throw error;
        });
        await sleep(this.pauseMs);
      }
    })();
  }

  stop() {
    this.#isStopping = true;
    return this.#running;
  }

  #step() {
    const steps = [
      this.#transfer,
      this.#exchangeSeats,
      this.#changeItem,
      this.#changeItem,
      this.#append,
      this.#respell,
    ];
    return (this.below(10) === 0 ? this.#changeSchema : steps[this.below(steps.length)]).call(this);
  }

  #transaction(work) {
    return this.db.client.withSession((session) => session.withTransaction(() => work({ session })));
  }

  #transfer() {
    const accounts = this.db.collection('accounts');
    const [from, to, amount] = [this.below(ACCOUNTS), this.below(ACCOUNTS), 1 + this.below(50)];
    return this.#transaction(async (options) => {
      await accounts.updateOne({ _id: from }, { $inc: { balance: -amount } }, options);
      await accounts.updateOne({ _id: to }, { $inc: { balance: amount } }, options);
    });
  }

  #exchangeSeats() {
    const seats = this.db.collection('seats');
    const a = this.below(SEATS);
    const b = (a + 1 + this.below(SEATS - 1)) % SEATS;
    const exchange = async (options) => {
      await seats.updateOne({ seat: a }, { $set: { seat: -1 } }, options);
      await seats.updateOne({ seat: b }, { $set: { seat: a } }, options);
      await seats.updateOne({ seat: -1 }, { $set: { seat: b } }, options);
    };
    return this.below(2) ? this.#transaction(exchange) : exchange({});
  }

  #changeItem() {
    const items = this.db.collection('items');
    // Half of the changes go to a few documents, which are thus changed in many ways.
    const key = { _id: mixedId(this.below(this.below(2) ? 5 : this.items + 100)) };
    const n = this.count;
    const changes = [
      () => items.deleteOne(key),
      () => items.replaceOne(key, { n, tags: [], deep: { list: [1, { x: 1 }, 3] } }, { upsert: true }),
      () =>
        items.updateOne(key, { $set: { z: new BSON.Double(n), 'deep.y': n }, $unset: { pad: 1 } }, { upsert: true }),
      () => items.updateOne(key, { $push: { tags: n }, $rename: { z: 'a' } }),
      () => items.updateOne(key, [{ $set: { y: n, b: n, tags: { $slice: [{ $ifNull: ['$tags', []] }, 1] } } }]),
      () => items.updateOne(key, [{ $unset: 'n' }, { $set: { n } }]),
      () => items.updateOne(key, [{ $replaceWith: { $setField: { field: 'a.b', input: '$$ROOT', value: n } } }]),
    ];
    return changes[this.below(changes.length)]();
  }

  #append() {
    return this.db.collection('log').insertOne({ _id: `${this.below(1000)}-${this.count}` });
  }

  /** The collection takes "ann" and "ANN" for one `_id`. */
  async #respell() {
    const names = this.db.collection('names');
    const _id = ['ann', 'ANN', 'Bob', 'bob'][this.below(4)];
    await names.deleteOne({ _id });
    await names.insertOne({ _id, n: this.count });
  }

  #changeSchema() {
    const { db } = this;
    const at = this.below(SPARES.length);
    const [spare, other] = [db.collection(SPARES[at]), SPARES[(at + 1) % SPARES.length]];
    const fill = () => spare.insertMany([{ v: this.count }, { v: -this.count - 1 }]);
    const changes = [
      fill,
      fill,
      () => spare.drop(),
      () => spare.rename(other, { dropTarget: true }),
      () => spare.createIndex({ v: 1 }),
      () => spare.dropIndex('v_1'),
      () => db.command({ collMod: spare.collectionName, index: { name: 'v_1', hidden: this.below(2) === 0 } }),
      () => db.command({ collMod: 'rich', viewOn: 'accounts', pipeline: [{ $match: { balance: this.count } }] }),
      () =>
        db
          .collection('accounts')
          .aggregate([{ $project: { v: '$balance' } }, { $out: other }])
          .toArray(),
      async () => {
        await db.collection('items').rename('aside');
        await db.collection('aside').rename('items');
      },
    ];
    return changes[this.below(changes.length)]();
  }
}
