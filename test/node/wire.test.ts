import { BSON, Long } from 'mongodb';
import { describe, expect, test } from 'vitest';
import { MiB, mark, seededRandom, sharedNode, times } from './harness.js';
import { body, EXHAUST_ALLOWED, int32, MORE_TO_COME, message, OP_QUERY, RawClient, sequence } from './raw-client.js';

const shared = sharedNode();
const connect = () => RawClient.connect(shared.node);
const inDb = (command) => body({ ...command, $db: shared.db.databaseName });
const PING = { ping: 1, $db: 'admin' };

test('OP_QUERY serves the handshake and nothing else', async () => {
  const raw = await connect();
  const ask = (command) =>
    raw.exchange(
      message([Buffer.from('admin.$cmd\0'), int32(0), int32(-1), BSON.serialize(command)], {
        opCode: OP_QUERY,
        requestId: 7,
      }),
    );
  expect(await ask({ isMaster: 1, helloOk: true })).toMatchObject({
    opCode: 1,
    responseTo: 7,
    document: { ismaster: true, helloOk: true, msg: 'isdbgrid', maxWireVersion: 25, logicalSessionTimeoutMinutes: 30 },
  });
  expect((await ask({ ping: 1 })).document).toMatchObject({ code: 352 });
});

test('a document sequence counts as an array, before or after the body, however the bytes arrive', async () => {
  const raw = await connect();
  const insert = inDb({ insert: 'items' });
  await raw.exchange(message([insert, sequence('documents', [{ _id: 1 }, { _id: 2 }])]));
  for (const byte of message([sequence('documents', [{ _id: 3 }]), insert])) await raw.send(Buffer.of(byte));
  expect((await raw.receive()).document).toMatchObject({ n: 1 });
  expect(await shared.db.collection('items').distinct('_id')).toEqual([1, 2, 3]);
});

test('moreToCome requests get no reply, not even an error, and run in order', async () => {
  const raw = await connect();
  const pushes = times(200, (n) => ({
    update: 'items',
    updates: [{ q: { _id: 1 }, u: { $push: { n } }, upsert: true }],
  }));
  const unanswered = [{ nonsense: 1 }, ...pushes].map((command) => message([inDb(command)], { flags: MORE_TO_COME }));
  const reply = await raw.exchange(
    Buffer.concat([...unanswered, message([inDb({ find: 'items' })], { requestId: 2 })]),
  );
  expect(reply).toMatchObject({ responseTo: 2, document: { cursor: { firstBatch: [{ n: times(200, (n) => n) }] } } });
});

test('hello streams replies, each in response to the one before', async () => {
  const raw = await connect();
  const { topologyVersion } = await raw.command({ hello: 1, $db: 'admin' });
  const known = { ...topologyVersion, counter: Long.fromNumber(topologyVersion.counter) };
  const hello = body({ hello: 1, topologyVersion: known, maxAwaitTimeMS: 20, $db: 'admin' });
  expect(await raw.exchange(message([hello]))).toMatchObject({ flags: 0 });
  await raw.send(message([hello], { flags: EXHAUST_ALLOWED, requestId: 50 }));
  for (let count = 0, previous = 50; count < 3; count++) {
    const reply = await raw.receive();
    expect(reply).toMatchObject({ responseTo: previous, flags: MORE_TO_COME, document: { isWritablePrimary: true } });
    previous = reply.requestId;
  }
});

describe('bad input', () => {
  const nested = (depth) => (depth === 0 ? {} : { a: nested(depth - 1) });

  test.each([
    ['no body', [sequence('documents', [{}])], 17],
    ['two bodies', [body(PING), body(PING)], 17],
    ['an unknown section', [body(PING), Buffer.of(9)], 17],
    ['a sequence longer than the message', [body(PING), sequence('documents', [{}]).subarray(0, -1)], 17],
    ['a body cut short', [body(PING).subarray(0, -3)], 22],
    ['too deep a body', [body({ ...PING, comment: nested(300) })], 15],
    ['no database', [body({ ping: 1 })], 40414],
    ['an unknown command', [body({ constructor: 1, $db: 'admin' })], 59],
    ['an unknown option', [body({ find: 'items', colour: 1, $db: 'shop' })], 40415],
  ])('a message with %s gets an error, and the connection lives on', async (_, sections, code) => {
    const raw = await connect();
    expect((await raw.exchange(message(sections))).document).toMatchObject({ ok: 0, code });
    expect(await raw.command(PING)).toMatchObject({ ok: 1 });
  });

  test.each([
    ['a length past the limit', Buffer.concat([int32(48_000_001), Buffer.alloc(20)])],
    ['a negative length', Buffer.alloc(24, 0xff)],
    ['an unknown opcode', message([body(PING)], { opCode: 2002 })],
    ['an unknown required flag', message([body(PING)], { flags: 4 })],
    ['HTTP', Buffer.from('GET / HTTP/1.1\r\nHost: localhost\r\n\r\n')],
  ])('%s closes the connection', async (_, bytes) => {
    expect(await (await connect()).exchange(bytes)).toBeUndefined();
  });

  test('no garbled byte is taken for a bug of the node', async () => {
    const raw = await connect();
    const random = seededRandom(11);
    const update = { q: { a: { $in: [1, /x/] } }, u: { $set: { 'b.c': [new Date(0), 1.5, 'text'] } }, upsert: true };
    const sound = message([inDb({ update: 'items', ordered: false }), sequence('updates', [update])]);
    for (let round = 0; round < 1500; round++) {
      const bytes = Buffer.from(sound);
      bytes[20 + random(bytes.length - 20)] = random(3) ? random(20) : random(256);
      const { document } = await raw.exchange(bytes);
      expect(document.code, document.errmsg).not.toBe(1);
    }
  });

  test('a batch or a document past its limit is refused', async () => {
    const raw = await connect();
    const insert = async (documents) =>
      (await raw.exchange(message([inDb({ insert: 'items' }), sequence('documents', documents)]))).document;
    const ofSize = (_id, bytes) => ({ _id, text: 'x'.repeat(bytes - BSON.calculateObjectSize({ _id, text: '' })) });
    expect(await insert(times(100_001, () => ({})))).toMatchObject({ code: 16 });
    expect(await insert([ofSize(1, 16 * MiB), ofSize(2, 16 * MiB + 1)])).toMatchObject({
      n: 1,
      writeErrors: [{ index: 1, code: 10334 }],
    });
  });
});

describe('no reply exceeds 16 MiB and its envelope', () => {
  async function run(raw, ...sections) {
    const { document, documentBytes } = await raw.exchange(message(sections));
    expect(documentBytes).toBeLessThanOrEqual(16 * MiB + 16 * 1024);
    return document;
  }

  async function readBatches(command, count) {
    const raw = await connect();
    const { cursor } = await run(raw, inDb(command));
    const results = cursor.firstBatch;
    while (results.length < count) {
      results.push(...(await run(raw, inDb({ getMore: cursor.id, collection: 'items' }))).cursor.nextBatch);
    }
    return results;
  }

  test('for large documents, events and fragments', async () => {
    const items = await shared.db.createCollection('items', { changeStreamPreAndPostImages: { enabled: true } });
    const resumeAfter = await mark(shared.client);
    const full = (letter) => letter.repeat(16 * MiB - BSON.calculateObjectSize({ _id: 1, text: '' }));
    await items.insertOne({ _id: 1, text: full('a') });
    await items.insertOne({ _id: 2, text: 'b'.repeat(MiB) });
    expect(await readBatches({ find: 'items' }, 2)).toMatchObject([{ _id: 1 }, { _id: 2 }]);

    await items.updateOne({ _id: 1 }, { $set: { text: full('c') } });
    const options = { resumeAfter, fullDocument: 'required', fullDocumentBeforeChange: 'required' };
    const pipeline = [{ $changeStream: options }, { $changeStreamSplitLargeEvent: {} }];
    const events = await readBatches({ aggregate: 'items', pipeline, cursor: {} }, 5);
    expect(events.map((event) => event.splitEvent?.fragment)).toEqual([undefined, undefined, 1, 2, 3]);
  });

  test('for a hundred thousand write errors, each of which keeps its index and code', async () => {
    const _id = 'x'.repeat(100);
    const documents = sequence(
      'documents',
      times(100_000, () => ({ _id })),
    );
    const { n, writeErrors } = await run(await connect(), inDb({ insert: 'items', ordered: false }), documents);
    expect(n).toBe(1);
    expect(writeErrors).toHaveLength(99_999);
    expect(writeErrors[0]).toMatchObject({ keyValue: { _id }, errmsg: expect.stringContaining('E11000') });
    expect(writeErrors.at(-1)).toMatchObject({ index: 99_999, code: 11000 });
  });

  test('for large upserted ids: an upsert that could not be reported is not made', async () => {
    const raw = await connect();
    const ids = ['a', 'b', 'c'].map((letter) => letter.repeat(9 * MiB));
    const updates = [ids[0], ids[1], 'small'].map((_id) => ({ q: { _id }, u: { $set: { n: 1 } }, upsert: true }));
    const reply = await run(raw, inDb({ update: 'items', ordered: false }), sequence('updates', updates));
    expect(reply.upserted.map(({ index }) => index)).toEqual([0, 2]);
    expect(reply.writeErrors).toMatchObject([{ index: 1, code: 10334 }]);

    const upsert = {
      findAndModify: 'items',
      query: { _id: ids[2] },
      update: { $set: { n: 1 } },
      upsert: true,
      new: true,
    };
    expect(await run(raw, inDb(upsert))).toMatchObject({ code: 10334 });
    expect(await shared.db.collection('items').estimatedDocumentCount()).toBe(2);
  });
});
