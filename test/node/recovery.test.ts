import { once } from 'node:events';
import { appendFileSync, cpSync, readFileSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { scratchDirectory, TestNode } from '../support/node.js';
import { failureOf, filesUnder, idsOf, mark, ownNode, replay, take, times, watchNow } from './harness.js';

const contentsOf = (directory) => filesUnder(directory).map((path) => [path, readFileSync(path).toString('base64')]);
const refusalOf = async (node, flags = []) => (await failureOf(node.start(flags))).message.replace(/\s*›?\s+/g, ' ');

describe('after a crash', () => {
  const WRITES = 40;
  const crashed = new TestNode();
  let start;

  // A directory whose store holds document 0, and whose last journal file alone holds the others.
  beforeAll(async () => {
    const state = join(crashed.dataDir, 'state');
    const savedState = scratchDirectory();
    let client = await (await crashed.start()).connect();
    start = await mark(client);
    await client.db('shop').collection('items').insertOne({ _id: 0 });
    await client.close();
    await crashed.stop();
    cpSync(state, savedState, { recursive: true });

    client = await (await crashed.start()).connect();
    for (let _id = 1; _id <= WRITES; _id++) {
      await client
        .db('shop')
        .collection('items')
        .insertOne({ _id, text: `<${_id}>` });
    }
    await client.close();
    await crashed.stop('SIGKILL');
    rmSync(state, { recursive: true });
    cpSync(savedState, state, { recursive: true });
    rmSync(savedState, { recursive: true });
  });
  afterAll(() => crashed.dispose());

  function copyOfCrashed() {
    const node = ownNode();
    cpSync(crashed.dataDir, node.dataDir, { recursive: true });
    const journal = filesUnder(join(node.dataDir, 'journal')).at(-1);
    const bytes = readFileSync(journal);
    return { node, journal, bytes, offsetOf: (id) => bytes.indexOf(`<${id}>`) };
  }

  async function expectToHold(node, lastId) {
    const client = await (await node.start()).connect();
    const items = client.db('shop').collection('items');
    await items.insertOne({ _id: 'next' });
    const expected = [...times(lastId + 1, (id) => id), 'next'];
    expect(await items.distinct('_id')).toEqual(expected);
    expect(idsOf(await replay(client, items, { resumeAfter: start }))).toEqual(expected);
  }

  test('a torn last record is dropped, and everything before it is kept', async () => {
    const { node, journal, offsetOf } = copyOfCrashed();
    truncateSync(journal, offsetOf(WRITES));
    await expectToHold(node, WRITES - 1);
  });

  test('zeros after the last record, and history that was never committed, are dropped', async () => {
    const { node, journal } = copyOfCrashed();
    appendFileSync(journal, Buffer.alloc(4096));
    appendFileSync(filesUnder(join(node.dataDir, 'state/history')).at(-1), 'half a block');
    await expectToHold(node, WRITES);
  });

  test.each([
    ['one record', 10],
    ['many records', 30],
  ])('damage to %s before the end stops the node, and the journal is left alone', async (_, lastDamaged) => {
    const { node, journal, bytes, offsetOf } = copyOfCrashed();
    writeFileSync(journal, bytes.fill(0, offsetOf(10), offsetOf(lastDamaged) + 2));
    expect(await refusalOf(node)).toMatch(/is damaged at byte \d+, before its end/);
    expect(readFileSync(journal).equals(bytes)).toBe(true);
  });

  test('a history file that is cut short fails the streams that need it, and nothing else', async () => {
    const { node } = copyOfCrashed();
    const [segment] = filesUnder(join(node.dataDir, 'state/history'));
    truncateSync(segment, 20);
    const client = await (await node.start()).connect();
    const items = client.db('shop').collection('items');
    expect(await failureOf(replay(client, items, { resumeAfter: start }))).toMatchObject({ code: 288 });
    await expect.poll(() => node.log).toMatch(/is missing or cut short.*the only copy of a segment is damaged/);
    expect(await items.countDocuments()).toBe(WRITES + 1);
  });

  test('a directory of a newer format is refused untouched', async () => {
    const { node } = copyOfCrashed();
    writeFileSync(join(node.dataDir, 'format.json'), '{"format": 999}');
    const before = contentsOf(node.dataDir);
    expect(await refusalOf(node)).toMatch(/has format 999.*Upgrade Tesela/);
    expect(contentsOf(node.dataDir)).toEqual(before);
  });

  test('a store of a newer format is refused untouched', async () => {
    const { node } = copyOfCrashed();
    new Sqlite(join(node.dataDir, 'state/store.sqlite')).exec('PRAGMA user_version = 999').close();
    const before = contentsOf(node.dataDir);
    expect(await refusalOf(node)).toMatch(/has format 999.*Upgrade Tesela/);
    expect(contentsOf(node.dataDir)).toEqual(before);
  });
});

describe('a node that cannot start says what to do', () => {
  test('when another holds its directory', async () => {
    const first = await ownNode().start();
    const second = ownNode();
    expect(await refusalOf(Object.assign(second, { dataDir: first.dataDir }))).toMatch(
      /in use by another Tesela node.*--data-dir/,
    );
    expect(await (await first.connect()).db('shop').collection('items').insertOne({})).toMatchObject({
      acknowledged: true,
    });
  });

  test('when its port is busy', async () => {
    const occupant = createServer().listen(0, '127.0.0.1');
    onTestFinished(() => occupant.close());
    await once(occupant, 'listening');
    expect(await refusalOf(Object.assign(ownNode(), { port: occupant.address().port }))).toMatch(/in use.*--port/);
  });

  test('when its directory cannot be written', async () => {
    // Permissions would not stop root.
    const node = ownNode();
    writeFileSync(join(node.dataDir, 'state'), '');
    expect(await refusalOf(node)).toMatch(/Cannot write to the data directory.*--data-dir/);
  });

  test('when its host is not loopback', async () => {
    expect(await refusalOf(ownNode(), ['--host', '0.0.0.0'])).toMatch(/exited with 2.*needs TLS.*--insecure/);
  });
});

test('SIGTERM lets a command in progress finish, exits with 0, and a stream rides out the restart', async () => {
  const node = await ownNode().start(['--test-commands']);
  const client = await node.connect({ retryWrites: false, serverSelectionTimeoutMS: 100_000 });
  const items = client.db('shop').collection('items');
  const stream = await watchNow(items);
  const data = { failCommands: ['insert'], blockConnection: true, blockTimeMS: 1500 };
  await client.db('admin').command({ configureFailPoint: 'failCommand', mode: { times: 1 }, data });
  // Of two inserts, the fail point holds the first to arrive, so it is in progress once the other has ended.
  const inserts = [1, 2].map((_id) => items.insertOne({ _id }));
  await Promise.race(inserts);
  const [code] = await Promise.all([node.stop('SIGTERM'), ...inserts]);
  expect(code).toBe(0);

  await node.start();
  await (await node.connect()).db('shop').collection('items').insertOne({ _id: 3 });
  expect(idsOf(await take(stream, 3)).sort()).toEqual([1, 2, 3]);
});
