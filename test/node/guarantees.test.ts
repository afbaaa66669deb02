import { MaxKey, MinKey, MongoNetworkError } from 'mongodb';
import { expect, test } from 'vitest';
import { crashAndRestart, mark, ownNode, replay, seededRandom, take, times, together } from './harness.js';

const SEED = Number(process.env.TESELA_SEED ?? 20270101);
const WRITERS = 6;
const KILLS = 3;
const KEYS = 1000;
const COUNTERS = 4;

/** Every write carries a stamp of its own, which its event shows. */
const stampOf = (event) => event.fullDocument?.stamp ?? event.updateDescription.updatedFields.stamp;

/** The kinds of write. Each stamps as many documents as `stamps` says. */
const WRITES = [
  { stamps: 1, run: ({ items, key }, [stamp]) => items.insertOne({ _id: key(stamp), stamp }) },
  { stamps: 5, run: ({ items, key }, stamps) => items.insertMany(stamps.map((stamp) => ({ _id: key(stamp), stamp }))) },
  {
    stamps: 1,
    run: ({ counters, counter }, [stamp]) => counters.updateOne({ _id: counter }, { $inc: { n: 1 }, $set: { stamp } }),
  },
  {
    stamps: 2,
    isTransaction: true,
    run: ({ client, items, counters, key, counter }, [first, second]) =>
      client.withSession((session) =>
        session.withTransaction(async () => {
          await items.insertOne({ _id: key(first), stamp: first }, { session });
          await counters.updateOne({ _id: counter }, { $inc: { n: 1 }, $set: { stamp: second } }, { session });
        }),
      ),
  },
];

test(`every acknowledged write is streamed once, in one order, through splits, merges and kills (seed ${SEED})`, async () => {
  const node = await ownNode().start();
  const connect = () => node.connect({ serverSelectionTimeoutMS: 100_000 });
  const client = await connect();
  const db = client.db('shop');
  await db.collection('counters').insertMany(times(COUNTERS, (_id) => ({ _id, n: 0 })));
  await db.createCollection('items');
  const start = await mark(client);

  let isOver = false;
  let rangeChanges = 0;
  const acknowledged = times(WRITERS, () => []);
  const transactions = [];
  const acknowledgedCount = () => acknowledged.flat().length;
  // The driver retries once, so a write that meets two kills has an unknown fate.
  const allowOutage = (error) => {
    if (!(error instanceof MongoNetworkError) && !/network|ECONN|closed/i.test(error.message)) throw error;
  };

  const writing = together(WRITERS, async (writer) => {
    const random = seededRandom(SEED + writer);
    const own = await connect();
    const [items, counters] = ['items', 'counters'].map((name) => own.db('shop').collection(name));
    const key = (stamp) => `${String(random(KEYS)).padStart(3, '0')}/${stamp}`;
    for (let round = 0; !isOver; round++) {
      const { stamps: count, run, isTransaction } = WRITES[random(WRITES.length)];
      const stamps = times(count, (at) => `${writer}.${round}.${at}`);
      if (isTransaction) transactions.push(stamps);
      await run({ client: own, items, counters, key, counter: random(COUNTERS) }, stamps).then(
        () => acknowledged[writer].push(...stamps),
        allowOutage,
      );
    }
  });
  const reshaping = (async () => {
    const random = seededRandom(SEED + WRITERS);
    const ends = [{ _id: new MinKey() }, { _id: new MaxKey() }];
    while (!isOver) {
      const split = { split: 'shop.items', middle: { _id: String(random(KEYS)).padStart(3, '0') } };
      const command = random(5) > 0 ? split : { mergeChunks: 'shop.items', bounds: ends };
      await client
        .db('admin')
        .command(command)
        .then(() => rangeChanges++, allowOutage);
    }
  })();
  const live = [];
  const watching = (async () => {
    for await (const event of db.watch([], { resumeAfter: start })) {
      if (event.documentKey._id === 'last') return;
      live.push(event);
    }
  })();

  const random = seededRandom(SEED);
  const killing = (async () => {
    for (let kills = 0; kills <= KILLS; kills++) {
      const [writes, changes, seen] = [acknowledgedCount() + 300 + random(900), rangeChanges + 10, live.length];
      await expect.poll(() => acknowledgedCount() > writes && rangeChanges > changes && live.length > seen).toBe(true);
      if (kills < KILLS) await crashAndRestart(node);
    }
  })().finally(() => {
    isOver = true;
  });
  await Promise.all([writing, reshaping, killing]);
  const events = await replay(client, db, { resumeAfter: start });
  await db.collection('end').insertOne({ _id: 'last' });
  await watching;

  expect(live).toEqual(events);
  const tokens = events.map((event) => event._id._data);
  expect(tokens).toEqual([...new Set(tokens)].sort());
  const placeOf = new Map(events.map((event, at) => [stampOf(event), at]));
  expect(placeOf.size).toBe(events.length);
  for (const stamps of acknowledged) {
    expect(stamps.filter((stamp) => !placeOf.has(stamp))).toEqual([]);
    expect(stamps).toEqual(stamps.toSorted((a, b) => placeOf.get(a) - placeOf.get(b)));
  }
  for (const [first, second] of transactions) {
    expect(placeOf.get(second)).toBe(placeOf.has(first) ? placeOf.get(first) + 1 : undefined);
  }

  const inserted = events.filter((event) => event.ns.coll === 'items').map((event) => event.fullDocument);
  expect(await db.collection('items').find().toArray()).toEqual(inserted.sort((a, b) => (a._id < b._id ? -1 : 1)));
  const { ranges } = await client.db('admin').command({ teselaRanges: 'shop.items' });
  expect(ranges.reduce((total, range) => total + range.documents, 0)).toBe(inserted.length);
  for (const { _id, n } of await db.collection('counters').find().toArray()) {
    const counts = events
      .filter((event) => event.documentKey._id === _id)
      .map((event) => event.updateDescription.updatedFields.n);
    expect(counts).toEqual(times(n, (at) => at + 1));
  }

  for (const at of times(12, () => random(events.length - 1))) {
    const expected = events.slice(at + 1, at + 201);
    const stream = db.watch([], {
      [random(2) ? 'resumeAfter' : 'startAfter']: events[at]._id,
      batchSize: 1 + random(100),
    });
    expect(await take(stream, expected.length)).toEqual(expected);
    await stream.close();
  }
});
