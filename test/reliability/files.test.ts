import { existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { expect, onTestFinished, test } from 'vitest';
import { openDatabase } from '../../src/engine/storage/store/sqlite/database.js';
import { User } from '../cli/run.js';
import { MiB, ownNode } from '../node/harness.js';

test('a node keeps its lock on the store through a backup', async () => {
  const node = await ownNode().start();
  await new User(node.uri).json('backup', 'backup');

  const outsider = new Sqlite(join(node.dataDir, 'state/store.sqlite'), { timeout: 0 });
  onTestFinished(() => outsider.close());
  // With the store to itself, it would fold the WAL into the file and delete it.
  outsider.pragma('locking_mode = EXCLUSIVE');
  expect(() => outsider.prepare('SELECT count(*) FROM sqlite_schema').get()).toThrow('database is locked');
});

test("superseded versions are kept on the data's disk, until the node stops", async () => {
  const node = await ownNode().start();
  const items = (await node.connect()).db('shop').collection('items');
  for (let version = 0; version < 3; version++) {
    await items.replaceOne({ _id: 1 }, { text: String(version).repeat(MiB) }, { upsert: true });
  }

  const path = join(node.dataDir, 'state/past.sqlite');
  await expect.poll(() => statSync(path).size).toBeGreaterThan(2 * MiB);
  await node.stop();
  expect(existsSync(path)).toBe(false);
});

test('the store asks for a sync that reaches the platter on macOS too', () => {
  const database = openDatabase(ownNode().dataDir, MiB);
  onTestFinished(() => database.close());
  const pragmas = ['fullfsync', 'checkpoint_fullfsync'].map((name) => database.pragma(name, { simple: true }));
  expect(pragmas).toEqual([1, 1]);
});
