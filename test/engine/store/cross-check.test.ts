import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { Doc } from '../../../src/engine/base/bson/document.js';
import { EVERYTHING, encodeKey } from '../../../src/engine/base/bson/key.js';
import { isDamage } from '../../../src/engine/base/faults.js';
import { BlockIndex } from '../../../src/engine/storage/history/archive/block-index.js';
import { DiskMap } from '../../../src/engine/storage/store/disk-map.js';
import { Store } from '../../../src/engine/storage/store/store.js';
import { testDirectory } from '../../support/backbone.js';
import { flip } from '../../support/flip.js';

// Twenty rows, so that a flip turns the numbers of the first four into those of the last four.
const OWNERS = [1, 2, 3, 4];
const IDS = [1, 2, 3, 4, 5];

/** Damages each byte of an index's entries in turn, under the open store. A read may miss a row, or find the damage. */
function readThroughDamage(index, write, reads, { schema, file } = { schema: 'main', file: 'store.sqlite' }) {
  const store = new Store(testDirectory());
  onTestFinished(() => store.close());
  for (const owner of OWNERS) for (const id of IDS) write(store, owner, id);
  store.commit();
  const page = store.database.prepare('SELECT * FROM dbstat(?) WHERE name = ?').get(schema, index);
  // A page that is still in a WAL would be read from there, and not from the damaged file.
  store.database.exec('END; PRAGMA wal_checkpoint(TRUNCATE); BEGIN');

  const path = join(store.directory, file);
  const refusedReads = new Set();
  // The entries of a page are at its end.
  for (let at = page.pgoffset + page.unused; at < page.pgoffset + page.pgsize; at++) {
    flip(path, at);
    store.database.exec('ROLLBACK; PRAGMA shrink_memory; BEGIN');
    for (const read of reads) {
      try {
        read(store);
      } catch (error) {
        if (!isDamage(error)) throw error;
        refusedReads.add(read);
      }
    }
    flip(path, at);
  }
  expect(refusedReads.size).toBe(reads.length);
}

test('a damaged key never gives the document of another key or collection', () => {
  const keys = IDS.map((id) => encodeKey(id));
  // The first is too long to be packed with the others.
  const bytesOf = (owner, _id) => Doc.from({ _id, owner, text: ' '.repeat(_id === 1 ? 3000 : 0) }).toBytes();
  const expectOwn = (value, place) => value && expect(value.equals(bytesOf(1, IDS[place]))).toBe(true);
  const scanOf = (rowsMax) => (store) => {
    const { rows } = store.documents.scan(1, { span: EVERYTHING, reverse: false, rowsMax }, 1);
    expect(new Set(rows.map(({ key }) => key)).size).toBe(rows.length);
    for (const { key, value } of rows) expectOwn(value, keys.indexOf(key));
  };
  readThroughDamage(
    'sqlite_autoindex_documents_1',
    (store, owner, id) => store.documents.insert(owner, encodeKey(id), bytesOf(owner, id), 1),
    [
      (store) => keys.map((key) => store.documents.get(1, key, 1)).forEach(expectOwn),
      (store) => store.documents.getMany(1, keys, 1).forEach(expectOwn),
      scanOf(3),
      scanOf(100),
    ],
  );
});

test('a damaged key never gives a snapshot the old version of another document', () => {
  const bytesOf = (owner, _id, version) => Doc.from({ _id, owner, version }).toBytes();
  const write = (store, owner, id) => {
    store.documents.insert(owner, encodeKey(id), bytesOf(owner, id, 'old'), 1);
    store.documents.update(owner, encodeKey(id), bytesOf(owner, id, 'new'), 2);
  };
  const read = (store) => {
    for (const id of IDS) {
      const value = store.documents.get(1, encodeKey(id), 1);
      if (value) expect(value.equals(bytesOf(1, id, 'old'))).toBe(true);
    }
  };
  readThroughDamage('old_documents_by_key', write, [read], { schema: 'past', file: 'past.sqlite' });
});

test('a damaged key never gives the record of another session', () => {
  const write = (store, owner, id) => {
    const map = new DiskMap(store, `kind ${owner}`);
    map.set(`key ${id}`, `${owner} ${id}`);
    map.save();
  };
  const read = (store) => {
    const map = new DiskMap(store, 'kind 1');
    for (const id of IDS) expect([`1 ${id}`, undefined]).toContain(map.get(`key ${id}`));
  };
  readThroughDamage('sqlite_autoindex_state_1', write, [read]);
});

test.each([
  ['blocks_by_namespace', undefined],
  ['blocks_by_time', []],
])('damage to %s never gives the events of another namespace or time', (index, keyHashes) => {
  const startOf = (namespace, through) => 100 * Number(namespace.at(-1)) + through;
  const write = (store, owner, through) => {
    const [namespace, events] = [`shop.c${owner}`, { bytes: 1, length: 1, sum: 0 }];
    const images = { imageBytes: 0, imageStart: 0, imageLength: 0, imageSum: 0 };
    const place = { through, throughIndex: 0, segment: 0, start: startOf(namespace, through) };
    new BlockIndex(store.database).add({ namespace, ...place, ...events, ...images, operations: -1, keyFilter: null });
  };
  const namespaces = keyHashes ? ['shop.c1', 'shop.c2'] : ['shop.c1'];
  const read = (store) => {
    const { blocks } = new BlockIndex(store.database).find(namespaces, { time: 0, index: 0 }, 100, keyHashes);
    for (const { namespace, through, start } of blocks) expect(start).toBe(startOf(namespace, through));
  };
  readThroughDamage(index, write, [read]);
});
