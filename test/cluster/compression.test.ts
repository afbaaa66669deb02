import { randomBytes } from 'node:crypto';
import { expect, test } from 'vitest';
import { RecordCompressor, recordIn } from '../../src/daemon/etcd/compression.js';

const KiB = 1024;
const ARRAY = Buffer.of(0x99);
const recordOf = (content) => Buffer.concat([ARRAY, content.subarray(1)]);
const repetitive = (bytes) => recordOf(Buffer.alloc(bytes, 'an order, '));
const random = (bytes) => recordOf(randomBytes(bytes));

test.each([10, 5 * KiB, 200 * KiB])('a record of %i bytes comes back as it was, and never grows', (bytes) => {
  for (const record of [repetitive(bytes), random(bytes)]) {
    const value = new RecordCompressor().compress(record);
    expect(value.length).toBeLessThanOrEqual(record.length);
    expect(recordIn(value).equals(record)).toBe(true);
  }
});

test.each([2, 5, 11, 30])('values stay small on average when every %ith full record does not compress', (period) => {
  const compressor = new RecordCompressor();
  const lengths = Array.from({ length: 120 }, (_, at) => {
    const make = at % period === period - 1 ? random : repetitive;
    return compressor.compress(make(compressor.recordBytesMax)).length;
  });
  expect(lengths.reduce((total, length) => total + length) / lengths.length).toBeLessThan(64 * KiB);
});

test('records that compress well are allowed to grow', () => {
  const compressor = new RecordCompressor();
  for (let count = 0; count < 20; count++) compressor.compress(repetitive(compressor.recordBytesMax));
  expect(compressor.recordBytesMax).toBe(512 * KiB);
});
