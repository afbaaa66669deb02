import { truncateSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { bytesToCheckAtStart } from '../../../src/engine/storage/store/sqlite/start-check.js';
import { testDirectory } from '../../support/backbone.js';

const MiB = 1024 * 1024;

// The scrubber needs 1,000 seconds for this store. Each age is in seconds.
test.each([
  ['stopped a moment ago', { 'store.sqlite': 5, 'store.sums': 5 }, 128 * MiB],
  ['been off for most of a round', { 'store.sqlite': 900, 'store.sums': 900 }, 128 * MiB],
  ['just crashed after a long backup', { 'store.sqlite': 5000, 'store.sums': 5000, 'store.sqlite-wal': 5 }, 128 * MiB],
  ['been off for longer than a round', { 'store.sqlite': 1100, 'store.sums': 1100 }, Infinity],
  ['had its file written to since', { 'store.sqlite': 5, 'store.sums': 60 }, Infinity],
  ['files from the future', { 'store.sqlite': -5000, 'store.sums': -5000 }, Infinity],
])('a node that has %s checks the right part of a large store', (_, ages, bytes) => {
  const directory = testDirectory();
  for (const [name, age] of Object.entries(ages)) {
    const path = join(directory, name);
    writeFileSync(path, '');
    if (name === 'store.sqlite') truncateSync(path, 2000 * MiB);
    utimesSync(path, new Date(), Date.now() / 1000 - age);
  }
  expect(bytesToCheckAtStart(directory)).toBe(bytes);
});
