import { Binary, Long } from 'bson';
import { describe, expect, test } from 'vitest';
import { begin, crashAndRestart, failureOf, MiB, ownNode, replay, times, watchNow } from './harness.js';
import { hostedNode } from './hosted-node.js';

describe('a large commit', () => {
  test('is applied over many turns, in which readers see all of it or none', async () => {
    const { client, engine, clock } = await hostedNode();
    const items = client.db('shop').collection('items');
    await items.createIndex({ n: 1 });
    await items.insertMany(times(100, (n) => ({ _id: `old ${n}`, n })));
    const stream = await watchNow(items);
    const session = begin(client);
    await items.deleteMany({}, { session });
    await items.insertMany(
      times(5000, (n) => ({ n })),
      { session },
    );

    // Every reading of the clock seems to come much later, so apply pauses wherever it can.
    const { monotonicMs } = clock;
    let slowMs = 0;
    clock.monotonicMs = () => {
      slowMs += 0.25;
      return monotonicMs() + slowMs;
    };
    const { store, state } = engine.core.replica;
    const { space } = state.catalog.get('shop.items');
    const isHalfStored = () => ![100, 5000].includes(store.documents.measure(space, { from: '', to: '\u0100' }).rows);
    const counts = new Set();
    let readsInTheMiddle = 0;
    let isDone = false;
    const committing = session.commitTransaction().finally(() => {
      isDone = true;
    });
    while (!isDone) {
      const wasHalfStored = isHalfStored();
      counts.add(await items.estimatedDocumentCount());
      counts.add(await items.countDocuments({ n: { $gte: 0 } }));
      if (wasHalfStored && isHalfStored()) readsInTheMiddle++;
    }
    await committing;
    expect(readsInTheMiddle).toBeGreaterThan(0);
    expect([...counts].filter((count) => count !== 100 && count !== 5000)).toEqual([]);
    const kinds = [];
    while (kinds.length < 5100) kinds.push((await stream.next()).operationType);
    expect(kinds).toEqual([...times(100, () => 'delete'), ...times(5000, () => 'insert')]);
  });

  test('that is sent in parts survives a crash whole', async () => {
    const node = ownNode();
    await node.start();
    let client = await node.connect();
    const files = () => client.db('shop').collection('files');
    await files().insertOne({ _id: -1 });
    const session = begin(client);
    const content = (_id) => new Binary(Buffer.alloc(MiB, _id));
    await files().insertMany(
      times(45, (_id) => ({ _id, content: content(_id) })),
      { session },
    );
    await session.commitTransaction();
    await crashAndRestart(node);
    client = await node.connect();
    const events = await replay(client, files(), { startAtOperationTime: session.operationTime });
    expect(events.map(({ fullDocument }) => fullDocument.content.buffer[MiB - 1])).toEqual(times(45, (_id) => _id));
    expect(await files().countDocuments()).toBe(46);
  });
});

describe('the reply that is kept for a retry', () => {
  async function setUp() {
    const node = await hostedNode();
    const db = node.client.db('shop');
    await db.collection('files').insertOne({ _id: 1, n: 0, content: new Binary(Buffer.alloc(MiB)) });
    const session = node.client.startSession();
    const command = {
      findAndModify: 'files',
      query: { _id: 1 },
      update: { $inc: { n: 1 } },
      txnNumber: Long.fromInt(100),
    };
    const storedBytes = async () => {
      await node.engine.core.checkpoint();
      const sum = "SELECT total(length(value)) FROM state WHERE kind = 'sessions'";
      return node.engine.core.replica.store.database.prepare(sum).pluck().get();
    };
    return { ...node, db, session, storedBytes, send: () => db.command(command, { session }) };
  }

  test('is given again from the disk, until its session ends', async () => {
    const { client, db, session, storedBytes, send } = await setUp();
    expect((await send()).value.n).toBe(0);
    expect(await storedBytes()).toBeGreaterThan(MiB);
    expect((await send()).value.n).toBe(0);
    await client.db('admin').command({ endSessions: [session.id] });
    expect(await storedBytes()).toBeLessThan(1000);
    expect(await failureOf(send())).toMatchObject({
      codeName: 'TransactionTooOld',
      message: expect.stringContaining('its session has ended'),
    });
    expect((await db.collection('files').findOne()).n).toBe(1);
  });

  test('is deleted once its session has expired', async () => {
    const { pass, storedBytes, send } = await setUp();
    await send();
    await pass(31 * 60_000);
    await expect.poll(storedBytes).toBe(0);
  });
});
