import { readdirSync, readlinkSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { expect, onTestFinished, test } from 'vitest';
import { openDatabase } from '../../src/engine/storage/store/database.js';
import { User } from '../cli/run.js';
import { MiB, ownNode } from '../node/harness.js';

test('a node keeps its lock on the store through a backup', async () => {
  const node = await ownNode().start();
  await new User(node.uri).json('backup', 'backup');

  const outsider = new Sqlite(join(node.dataDir, 'state/store.sqlite'), { timeout: 0 });
  onTestFinished(() => outsider.close());
  expect(() => outsider.prepare('SELECT count(*) FROM sqlite_schema').get()).toThrow('database is locked');
});

test.runIf(process.platform === 'linux')("superseded versions are kept on the data's disk", async () => {
  const node = await ownNode().start([], { SQLITE_TMPDIR: '' });
  const items = (await node.connect()).db('shop').collection('items');
  // More than SQLite caches, so that it has to make the file.
  for (let version = 0; version < 8; version++) {
    await items.replaceOne({ _id: 1 }, { text: String(version).repeat(8 * MiB) }, { upsert: true });
  }

  const descriptors = `/proc/${node.process.pid}/fd`;
  const temporary = readdirSync(descriptors)
    .map((name) => readlinkSync(join(descriptors, name)))
    .filter((path) => path.includes('/etilqs_'));
  expect(new Set(temporary.map((path) => join(path, '..')))).toEqual(new Set([realpathSync(node.dataDir)]));
});

test('the store asks for a sync that reaches the platter on macOS too', () => {
  const database = openDatabase(ownNode().dataDir);
  onTestFinished(() => database.close());
  const pragmas = ['fullfsync', 'checkpoint_fullfsync'].map((name) => database.pragma(name, { simple: true }));
  expect(pragmas).toEqual([1, 1]);
});
