import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { BSON } from 'mongodb';
import { expect, test } from 'vitest';
import { DIRECTORY_FORMAT } from '../../src/daemon/data-directory.js';
import { rebuildCollatedIndexes } from '../../src/engine/storage/migrations/collated-indexes.js';
import { Store } from '../../src/engine/storage/store/store.js';
import { User } from '../cli/run.js';
import { readFixture, unpackFiles } from './fixtures/files.js';
import { eventsAfter, LOGIN, survey } from './fixtures/survey.js';
import { crashAndRestart, failureOf, ownNode } from './harness.js';

// What a release stored must open, whole, in every later one. `npm run fixture` packs the present format.
const FIXTURES = join(import.meta.dirname, 'fixtures');
const names = readdirSync(FIXTURES).filter((name) => name.endsWith('.json.gz'));

test.each(names)('the directory and tokens of %s open whole', async (name) => {
  const { files, start, invalidate, events, contents, retries } = readFixture(name);
  const node = ownNode();
  unpackFiles(node.dataDir, files);
  const client = await (await node.start()).connect(LOGIN);

  for (const { command, value } of retries) {
    const { lsid, $db, ...retry } = BSON.EJSON.deserialize(command, { relaxed: false });
    const session = client.startSession();
    session.serverSession.id = lsid;
    expect(await client.db($db).command(retry, { session })).toMatchObject({ value });
  }
  // A later release may show more, but nothing less or different.
  expect(await survey(client)).toMatchObject(contents);
  expect(await eventsAfter(client, start)).toMatchObject(events);
  for (const token of [invalidate, ...events.slice(0, -1).map((event) => event._id)]) {
    const tokensOf = (some) => some.map((event) => event._id._data);
    expect(tokensOf(await eventsAfter(client, token))).toEqual(tokensOf(events).filter((data) => data > token._data));
  }

  // Today's keys must find what was stored under the old ones.
  for (const database of ['stored', 'journalled']) {
    const items = client.db(database).collection('items');
    for (const document of await items.find({}, { promoteValues: false }).toArray()) {
      const { _id, n, tags } = document;
      expect(await items.countDocuments({ _id })).toBe(1);
      expect(await failureOf(items.insertOne({ n }))).toMatchObject({ code: 11000 });
      if (tags) {
        expect(
          await items.countDocuments(
            { tags: 'e', n },
            { hint: 'tags_-1_n_1', collation: { locale: 'es', strength: 1 } },
          ),
        ).toBe(1);
      }
    }
  }

  const presentFormat = JSON.parse(readFileSync(join(node.dataDir, 'format.json'))).format;
  expect(presentFormat).toBe(DIRECTORY_FORMAT);
  for (let format = 1; format <= presentFormat; format++) expect(names).toContain(`format-${format}.json.gz`);
});

test('a backup of 0.1.0 restores whole, and the tokens from before it resume', async () => {
  const { start, events, contents } = readFixture('format-1.json.gz');
  const [user, node] = [new User(), ownNode()];
  unpackFiles(join(user.home, 'backup'), readFixture('0.1.0/backup.json.gz'));
  await user.json('restore', 'backup', '--data-dir', node.dataDir);
  const client = await (await node.start()).connect(LOGIN);

  const { collections, users, privileges, settings } = contents;
  // A restored consumer does not open until it is told where to go on from.
  const { consumers } = await client.db('admin').command({ teselaConsumers: 1 });
  expect(consumers.map(({ name }) => name)).toEqual(Object.keys(contents.consumers));
  for (const { name } of consumers) await client.db('admin').command({ teselaDropConsumer: name });
  expect(await survey(client)).toMatchObject({ collections, users, privileges, settings });
  expect(await eventsAfter(client, start)).toMatchObject(events);
  const collation = { locale: 'es', strength: 1 };
  expect(await client.db('stored').collection('items').countDocuments({ tags: 'e' }, { collation })).toBe(10);
});

/** Leaves the store as a crash in the middle of its migration would: an index emptied, and the version not raised. */
function interruptMigration(dataDir) {
  const store = new Store(join(dataDir, 'state'));
  rebuildCollatedIndexes(store);
  store.close();
}

test.each([
  ['halted-by-collation', ['kunder', 'people'], undefined],
  ['halted-by-collation', ['kunder', 'people'], interruptMigration],
  ['halted-by-dropped-index', ['log', 'people'], undefined],
])('a directory of 0.1.0 that was %s starts, with its data and indexes (%#)', async (name, collections, prepare) => {
  const node = ownNode();
  unpackFiles(node.dataDir, readFixture(`0.1.0/${name}.json.gz`));
  prepare?.(node.dataDir);
  await crashAndRestart(await node.start());
  const db = (await node.connect()).db('shop');
  const people = db.collection('people');

  expect((await db.listCollections().toArray()).map((each) => each.name)).toEqual(collections);
  const names = ['ana \u{1faea}', 'bo 😀', 'Émile', 'x'.repeat(300), 'Zoë'];
  expect((await people.find().hint('name_1').toArray()).map((each) => each.name)).toEqual(names);
  for (const text of names.map((each) => each.toUpperCase())) {
    expect(await people.countDocuments({ name: text }, { hint: 'name_1' })).toBe(1);
    expect(await failureOf(people.insertOne({ name: text }))).toMatchObject({ keyPattern: { name: 1 } });
    expect(await failureOf(people.insertOne({ _id: text }))).toMatchObject({ keyPattern: { _id: 1 } });
  }
});
