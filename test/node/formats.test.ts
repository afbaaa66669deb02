import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { BSON } from 'mongodb';
import { expect, test } from 'vitest';
import { DIRECTORY_FORMAT } from '../../src/daemon/data-directory.js';
import { eventsAfter, LOGIN, survey } from './fixtures/survey.js';
import { failureOf, ownNode } from './harness.js';

// What a release stored must open, whole, in every later one. `npm run fixture` packs the present format.
const FIXTURES = join(import.meta.dirname, 'fixtures');
const names = readdirSync(FIXTURES).filter((name) => name.endsWith('.json.gz'));

test.each(names)('the directory and tokens of %s open whole', async (name) => {
  const { files, start, invalidate, events, contents, retries } = JSON.parse(
    gunzipSync(readFileSync(join(FIXTURES, name))),
  );
  const node = ownNode();
  for (const [path, base64] of Object.entries(files)) {
    mkdirSync(dirname(join(node.dataDir, path)), { recursive: true });
    writeFileSync(join(node.dataDir, path), base64, 'base64');
  }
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
  for (let format = 1; format < presentFormat; format++) expect(names).toContain(`format-${format}.json.gz`);
});
