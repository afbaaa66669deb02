import { expect, test } from 'vitest';
import { growthIn } from './usage.js';

const samplesOf = (usageAt) =>
  Array.from({ length: 30 }, (_, minute) => ({ second: 60 * (minute + 1), usage: usageAt(minute) }));

test('the trial takes a steady leak for growth', () => {
  const samples = samplesOf((minute) => ({ n1: { memoryMiB: 200 + 10 * minute, files: 70 } }));
  expect(growthIn(samples)).toEqual([expect.stringMatching(/^n1 memoryMiB grew/)]);
});

test('but not a cache that fills, nor a restarted node that comes to use what the others do', () => {
  const samples = samplesOf((minute) => ({
    n1: { memoryMiB: Math.min(300, 150 + 20 * minute) },
    n2: { memoryMiB: minute < 20 ? 170 : 300 },
  }));
  expect(growthIn(samples)).toEqual([]);
});
