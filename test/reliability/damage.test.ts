import { cpSync, existsSync, readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { EmbeddedJournal } from '../../src/daemon/journal/embedded.js';
import { Doc } from '../../src/engine/base/bson/document.js';
import { EVERYTHING } from '../../src/engine/base/bson/key.js';
import { Damage } from '../../src/engine/base/faults.js';
import { Store } from '../../src/engine/storage/store/store.js';
import { seal } from '../../src/engine/storage/store/tables/seal.js';
import { failureOf, filesUnder, idsOf, mark, ownNode, replay, seededRandom, times } from '../node/harness.js';
import { testDirectory } from '../support/backbone.js';
import { TestCluster } from '../support/cluster.js';
import { flip } from '../support/flip.js';
import { TestNode } from '../support/node.js';
import { Workload } from '../support/workload.js';

const COUNT = 200;
const documents = times(COUNT, (_id) => ({ _id, text: `<${_id}>`.padEnd(200) }));

const offsetIn = (path, text = '<77>') => readFileSync(path).indexOf(text) + 1;
const storeOf = ({ dataDir }) => join(dataDir, 'state/store.sqlite');
/** The first, whose first block is that of the documents. */
const segmentOf = ({ dataDir }) => filesUnder(join(dataDir, 'state/history')).find((path) => path.endsWith('.events'));
const IN_FIRST_BLOCK = 40;

describe('a store', () => {
  const documentOf = (at) => Doc.from({ _id: at, text: `<${at}>`.padEnd(at % 50 === 0 ? 20_000 : 100) }).toBytes();

  function filledStore() {
    const store = new Store(testDirectory());
    for (let at = 0; at < COUNT; at++) {
      store.documents.insert(1, `key${at}`, documentOf(at), 1);
      store.entries.insert(2, `entry${at}`, `key${at}`, 1);
    }
    store.commit();
    return { store, directory: store.directory, path: join(store.directory, 'store.sqlite') };
  }

  test('does not open with a flipped byte in any page, and opens again once it is put back', () => {
    const { store, directory, path } = filledStore();
    store.close();
    const random = seededRandom(1);
    for (let page = 0; page < statSync(path).size; page += 8192) {
      for (const at of [page, page + 8191, page + 100 + random(8000)]) {
        flip(path, at);
        expect(() => new Store(directory)).toThrow(`the page at byte ${page} fails its checksum`);
        flip(path, at);
      }
    }
    new Store(directory).close();
  });

  test('is not condemned by damage to its sums', () => {
    const { store, directory } = filledStore();
    store.close();
    flip(join(directory, 'store.sums'), 17);
    new Store(directory).close();
    rmSync(join(directory, 'store.sums'));
    expect(() => new Store(directory).close()).not.toThrow();
  });

  test.each([77, 100])('never gives document %i once it is damaged under the open store, however it is read', (at) => {
    const { store: first, directory, path } = filledStore();
    first.close();
    const store = new Store(directory);
    flip(path, readFileSync(path).indexOf(seal(documentOf(at)).subarray(0, 30)) + 16);
    const { documents } = store;
    const scan = { span: { from: `key${at}`, to: EVERYTHING.to }, reverse: false, rowsMax: 5 };
    expect(() => documents.get(1, `key${at}`, 1)).toThrow(Damage);
    expect(() => documents.getMany(1, ['key1', `key${at}`, 'key2'], 1)).toThrow(Damage);
    expect(() => documents.scan(1, scan, 1)).toThrow(Damage);
    store.close();
  });

  test('does not give a damaged page a new sum by writing to it', () => {
    const { store, directory, path } = filledStore();
    flip(path, offsetIn(path, 'entry77'));
    store.entries.insert(2, 'entry77a', 'key', 2);
    expect(() => store.commit()).toThrow(Damage);
    store.close();
    expect(() => new Store(directory)).toThrow(Damage);
  });
});

describe('a journal', () => {
  async function follow(directory, append = []) {
    const journal = new EmbeddedJournal(directory);
    const seen = { texts: [], error: undefined };
    const deliver = (entries) => seen.texts.push(...entries.map(({ record }) => String(record)));
    journal.follow({ position: 0, revision: 0 }, { deliver, failed: (error) => Object.assign(seen, { error }) });
    for (const text of append) await journal.append(Buffer.from(text));
    await journal.close();
    return seen;
  }

  const TEXTS = ['first', 'second', 'third', 'last'];

  /** Each run begins a file. */
  async function twoFiles() {
    const directory = join(testDirectory(), 'journal');
    await follow(directory, TEXTS.slice(0, 2));
    await follow(directory, TEXTS.slice(2));
    return { directory, paths: filesUnder(directory) };
  }

  test('is refused for a flipped byte anywhere in any record, even the last before a crash', async () => {
    const { directory, paths } = await twoFiles();
    for (const [file, path] of paths.entries()) {
      const lastText = TEXTS[2 * file + 1];
      for (let at = 16; at < readFileSync(path).indexOf(lastText) + lastText.length; at++) {
        flip(path, at);
        expect((await follow(directory)).error, `byte ${at} of ${path}`).toBeInstanceOf(Damage);
        flip(path, at);
      }
    }
    expect(await follow(directory)).toEqual({ texts: TEXTS });
  });

  test.each([
    ['its first file', ({ paths }) => paths[0]],
    ['its last file', ({ paths }) => paths[1]],
    ['its folder', ({ directory }) => directory],
  ])('is refused without %s', async (_, choose) => {
    const journal = await twoFiles();
    rmSync(choose(journal), { recursive: true });
    expect((await follow(journal.directory)).error).toBeInstanceOf(Damage);
  });
});

describe('a single node', () => {
  const original = new TestNode();
  let start;

  beforeAll(async () => {
    const client = await (await original.start()).connect();
    start = await mark(client);
    await client.db('shop').collection('items').insertMany(documents);
    await client.close();
    await original.stop();
  });
  afterAll(() => original.dispose());

  function copyOfOriginal() {
    const node = ownNode();
    cpSync(original.dataDir, node.dataDir, { recursive: true });
    return node;
  }

  test.each([
    ['its store', 'state/store.sqlite', /store\.sqlite is missing/],
    ['its whole state', 'state', /has lost its store/],
  ])('does not start without %s, and deletes nothing', async (_, path, message) => {
    const node = copyOfOriginal();
    rmSync(join(node.dataDir, path), { recursive: true });
    const before = filesUnder(node.dataDir);
    expect((await failureOf(node.start())).message.replace(/\s*›?\s+/g, ' ')).toMatch(message);
    expect(filesUnder(node.dataDir)).toEqual(before);
  });

  test('serves no damaged event or page, names the file, and goes on when it is put back', async () => {
    const node = copyOfOriginal();
    const [segment, store] = [segmentOf(node), storeOf(node)];
    const [inSegment, inStore] = [IN_FIRST_BLOCK, offsetIn(store)];
    flip(segment, inSegment);
    const client = await (await node.start()).connect();
    const items = client.db('shop').collection('items');
    const error = await failureOf(replay(client, items, { resumeAfter: start }));
    expect(error).toMatchObject({ code: 288, message: expect.stringContaining(`${segment} is damaged`) });
    flip(segment, inSegment);
    expect(idsOf(await replay(client, items, { resumeAfter: start }))).toEqual(times(COUNT, (id) => id));

    flip(store, inStore);
    await expect.poll(() => node.log).toMatch(/store\.sqlite is damaged.*halted/);
    flip(store, inStore);
    expect(await items.find().toArray()).toEqual(documents);
  });
});

test('in a cluster, a node mends its store and its history from the others, while it goes on being written to', async () => {
  const cluster = await TestCluster.start();
  onTestFinished(() => cluster.dispose());
  const [steady, , victim] = cluster.nodes;
  const client = await steady.connect();
  const start = await mark(client);
  await client.db('shop').collection('items').insertMany(documents);
  const workload = await Workload.start(client.db('shop').collection('load'));

  const isWhole = async () => {
    const { replication } = await cluster.command({ teselaStatus: 1 }, steady);
    const isSettled = [replication.ranges, replication.segments].every(
      ({ moving, underReplicated }) => moving + underReplicated === 0,
    );
    return isSettled && existsSync(storeOf(victim)) && offsetIn(storeOf(victim)) > 0 && segmentOf(victim) !== undefined;
  };
  async function expectMended(message, harm, whileStopped) {
    await expect.poll(isWhole).toBe(true);
    const logged = victim.log.length;
    if (whileStopped) await victim.stop('SIGKILL');
    harm();
    if (whileStopped) await cluster.restart(victim);
    await expect.poll(() => victim.log.slice(logged)).toMatch(message);
    await expect.poll(isWhole).toBe(true);
    const direct = await victim.connect();
    const items = direct.db('shop').collection('items');
    expect(await items.find().toArray()).toEqual(documents);
    expect((await replay(direct, items, { resumeAfter: start })).map((event) => event.fullDocument)).toEqual(documents);
    await direct.close();
  }

  const flipInSegment = () => flip(segmentOf(victim), IN_FIRST_BLOCK);

  const flipInStore = () => flip(storeOf(victim), offsetIn(storeOf(victim)));
  await expectMended(/fails its checksum.*replacing a damaged segment/, flipInSegment);
  await expectMended(/missing or cut short.*replacing a damaged segment/, () => rmSync(segmentOf(victim)), true);
  await expectMended(/store\.sqlite is damaged.*replaced the damaged store.*accepting/s, flipInStore);
  await expectMended(/store\.sqlite is missing.*replaced the damaged store/s, () => rmSync(storeOf(victim)), true);
  await workload.finish();
}, 240_000);
