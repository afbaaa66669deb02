import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { Long } from 'mongodb';
import { describe, expect, onTestFinished, test } from 'vitest';
import { Cursors } from '../../src/daemon/requests/running/cursors.js';
import { Connection } from '../../src/daemon/wire/connection.js';
import { Connections } from '../../src/daemon/wire/connections.js';
import { Doc } from '../../src/engine/base/bson/document.js';
import * as limits from '../../src/engine/base/limits.js';
import { MEMORY } from '../../src/engine/base/memory.js';
import { MiB, ownNode, sharedNode, take, times, watchNow } from '../node/harness.js';
import { body, int32, MORE_TO_COME, message, newSession, RawClient, sequence } from '../node/raw-client.js';
import { addRoot, ROOT } from './harness.js';

const shared = sharedNode();
const PING = { ping: 1, $db: 'admin' };

test('a message past a limit is refused by name from its header alone', async () => {
  const header = Buffer.concat([int32(limits.MESSAGE_BYTES_MAX + 1), message([]).subarray(4)]);
  const client = await RawClient.connect(shared.node);
  expect((await client.exchange(header)).document.errmsg).toContain('exceeds the limit of 48000000');
  expect(await client.receive()).toBeUndefined();

  const swarm = message([
    body({ insert: 'c', $db: 'd' }),
    sequence(
      'documents',
      times(300_001, () => ({})),
    ),
  ]);
  expect((await (await RawClient.connect(shared.node)).exchange(swarm)).document.codeName).toBe('InvalidLength');
});

test('a stranger may send little, and gives up its place when the node is full', async () => {
  const node = await ownNode().start(['--max-connections', '6']);
  const crowd = [];
  for (let count = 0; count < 7; count++) {
    crowd.push(await RawClient.connect(node));
    const { errmsg } = await crowd[count].command(PING);
    expect(errmsg).toEqual(
      count < 6 ? undefined : expect.stringMatching(/^This node has 6 connections, which is the limit/),
    );
  }
  await addRoot({ db: ($db) => ({ command: (command) => crowd[0].command({ ...command, $db }) }) });
  expect(await crowd[0].command({ insert: 'c', documents: [{ text: 'x'.repeat(4 * MiB) }], $db: 'd' })).toMatchObject({
    code: 13,
    errmsg: 'A message longer than the limit of 16384 bytes requires authentication',
  });

  const write = async () =>
    (await node.connect({ ...ROOT, serverSelectionTimeoutMS: 1000 }))
      .db('d')
      .collection('c')
      .insertOne({ text: 'x'.repeat(MiB) });
  await expect.poll(write).toMatchObject({ acknowledged: true });
});

test('open transactions are limited, and ending one makes room', async () => {
  const client = await RawClient.connect(shared.node);
  const begin = (lsid) => ({
    find: 'none',
    lsid,
    txnNumber: Long.ONE,
    autocommit: false,
    startTransaction: true,
    $db: 'd',
  });
  const sessions = times(limits.OPEN_TRANSACTIONS_MAX, newSession);
  await client.send(Buffer.concat(sessions.map((lsid) => message([body(begin(lsid))], { flags: MORE_TO_COME }))));
  expect((await client.command(begin(newSession()))).errmsg).toBe(
    'This node has 10000 open transactions, which is the limit',
  );
  await client.command({ endSessions: sessions, $db: 'admin' });
  expect(await client.command(begin(newSession()))).toMatchObject({ ok: 1 });
});

test('open cursors are limited, and killing one makes room', () => {
  const cursors = new Cursors();
  onTestFinished(() => cursors.close());
  const empty = { source: { heldBytes: 0, abandon() {} }, compiledBytes: 0, memory: { set() {}, release() {} } };
  const [first] = times(limits.CURSORS_MAX, () => cursors.add(empty));
  expect(() => cursors.add(empty)).toThrow('This node has 100000 open cursors, which is the limit');
  cursors.kill(first);
  expect(cursors.add(empty)).toBeTypeOf('bigint');
});

test('a pipeline past its length is refused by name', async () => {
  const pipeline = times(limits.PIPELINE_STAGES_MAX + 1, () => ({ $match: {} }));
  await expect(shared.db.collection('c').aggregate(pipeline).next()).rejects.toMatchObject({
    code: 7749501,
    message: expect.stringContaining('1000'),
  });
  const deep = times(limits.PIPELINE_DEPTH_MAX + 1, () => 0).reduce(
    (inner) => [{ $unionWith: { coll: 'c', pipeline: inner } }],
    [],
  );
  await expect(shared.db.collection('c').aggregate(deep).next()).rejects.toMatchObject({ code: 232 });
});

test('a number too large to be exact halts nothing', async () => {
  const client = await RawClient.connect(shared.node);
  const inTransaction = { lsid: newSession(), txnNumber: Long.MAX_VALUE, autocommit: false };
  expect(
    await client.command({ insert: 'c', documents: [{}], ...inTransaction, startTransaction: true, $db: 'd' }),
  ).toMatchObject({ code: 2 });
  expect(await client.command({ dbStats: 1, scale: Long.MAX_VALUE, $db: 'd' })).toMatchObject({ ok: 1 });
});

test('others are served beside a client that reads nothing, one that sends half a message and a catastrophic regex', async () => {
  const { node, db, client } = shared;
  await db.collection('big').insertOne({ text: `${'a'.repeat(4 * MiB)}!` });
  const queries = async () => (await client.db('admin').command({ serverStatus: 1 })).opcounters.query;
  const before = await queries();

  const deaf = connect(node.port, '127.0.0.1').pause();
  onTestFinished(() => deaf.destroy());
  for (let count = 0; count < 50; count++) {
    deaf.write(message([body({ find: 'big', $db: db.databaseName })]));
    await db.command({ ping: 1 });
  }
  expect((await queries()) - before).toBeLessThan(10);
  await (await RawClient.connect(node)).send(message([body(PING)]).subarray(0, 30));
  // The linear engine gets through the shorter text. No engine gets through the longer within the time of one match.
  await db.collection('short').insertOne({ text: `${'a'.repeat(10_000)}!` });
  const search = (collection, text) =>
    db
      .collection(collection)
      .countDocuments({ text })
      .catch(({ name }) => name);
  const searches = [search('short', /^(a+)+$/), search('big', /^(a|aa)+\1$/)];

  const stream = await watchNow(db.collection('small'));
  await db.collection('small').insertOne({ _id: 1 });
  expect(await take(stream, 1)).toMatchObject([{ documentKey: { _id: 1 } }]);
  expect(await Promise.all(searches)).toEqual([0, 'MongoServerError']);
});

test('names become neither paths nor SQL', async () => {
  const { node, client } = shared;
  const files = () =>
    readdirSync(node.dataDir, { recursive: true }).filter(
      (name) => !/^[\w/.-]+$/.test(name) || name.includes('escape'),
    );
  for (const name of ['x/../../escape', "escape'; DROP TABLE documents; --", 'escape"\n%s']) {
    const collection = client.db("escape';--").collection(name);
    await collection.createIndex({ n: 1 }, { name });
    await collection.insertOne({ _id: 1, n: 2 });
    expect(await collection.find({ n: 2 }).hint(name).toArray()).toEqual([{ _id: 1, n: 2 }]);
  }
  await client.db('admin').command({ teselaStatus: 1 });
  expect(files()).toEqual([]);
});

describe('as time passes', () => {
  /** Connections whose time the test keeps, and a way to add a client to them. */
  async function gathering() {
    const strangers = new Set();
    const answer = async () => ({ document: Doc.EMPTY, bytes: 64 });
    const connections = new Connections({ answer, isStranger: (connection) => strangers.has(connection) }, 100);
    const server = createServer().listen(0, '127.0.0.1');
    await once(server, 'listening');
    onTestFinished(() => {
      connections.close();
      server.close();
    });
    async function arrive(isStranger) {
      const [[socket], client] = await Promise.all([once(server, 'connection'), RawClient.connect(server.address())]);
      const connection = new Connection(socket, '127.0.0.1', connections.responder);
      if (isStranger) strangers.add(connection);
      connections.admit(connection);
      return { client, connection };
    }
    const pass = (ms) => [0, ms].map((elapsedMs) => connections.sweep(elapsedMs));
    return { arrive, pass };
  }
  const closedOf = (...all) => all.map(({ connection }) => connection.isClosed);

  test('a mute stranger goes first, then an idle one and half a message, and an idle user never', async () => {
    const { arrive, pass } = await gathering();
    const [mute, idle, half, user] = [await arrive(true), await arrive(true), await arrive(false), await arrive(false)];
    await idle.client.command(PING);
    await half.client.send(message([body(PING)]).subarray(0, 30));
    await expect.poll(() => half.connection.transitBytes).toBeGreaterThan(0);
    pass(limits.GREETING_MS_MAX + 1);
    expect(closedOf(mute, idle, half, user)).toEqual([true, false, false, false]);
    pass(Math.max(limits.STRANGER_IDLE_MS_MAX, limits.TRANSIT_MS_MAX));
    expect(closedOf(idle, half, user)).toEqual([true, true, false]);
  });

  test('when halves of messages hold too much, the oldest goes', async () => {
    const { arrive, pass } = await gathering();
    const halves = [];
    for (let count = 0; count < 3; count++) {
      halves.push(await arrive(false));
      Object.defineProperty(halves[count].connection, 'transitBytes', { value: MEMORY.replies.bytesMax });
      pass(60_000);
    }
    expect(closedOf(...halves)).toEqual([true, false, false]);
  });
});
