import Sqlite from 'better-sqlite3';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { encodeKey } from '../../../src/engine/base/bson/key.js';
import { documentHashOf } from '../../../src/engine/base/keys/partition.js';
import { buildKeyFilter, mayHoldSql, probesOf } from '../../../src/engine/storage/history/archive/key-filter.js';

const query = new Sqlite(':memory:').prepare(`SELECT ${mayHoldSql('f', 1)} FROM (SELECT @filter AS f)`).pluck();
const mayHold = (filter, hash) => query.get({ filter, ...probesOf([hash]) }) === 1;
const filterOf = (hashes) =>
  buildKeyFilter(hashes.map((hash) => ({ operation: 1, bucket: hash >>> 16, fingerprint: hash & 0xffff })));
const hashesOf = (from, count) => Array.from({ length: count }, (_, at) => documentHashOf(encodeKey(from + at)));

test('never rules out a key that it holds, however the hashes crowd', () => {
  const hashes = fc.array(fc.oneof(fc.integer(), fc.integer({ min: -40, max: 40 })), { maxLength: 300, size: 'max' });
  const holdsAll = (all) => {
    const filter = filterOf(all);
    return all.every((hash) => mayHold(filter, hash));
  };
  fc.assert(fc.property(hashes, holdsAll), { seed: 1, numRuns: 200 });
});

test('rules out nearly all other keys, in a few bytes a key', () => {
  const filter = filterOf(hashesOf(0, 1500));
  expect(filter.length / 1500).toBeLessThan(3.5);
  expect(hashesOf(1500, 20_000).filter((hash) => mayHold(filter, hash)).length).toBeLessThan(20);
});

test('a block of format 1 may hold any key', () => {
  expect(mayHold(null, 7)).toBe(true);
});
