import { expect, test } from 'vitest';
import { FUZZERS, runRound } from './fuzzers.js';

test.each(Object.keys(FUZZERS))('a round of the %s fuzzer does no harm', async (name) => {
  expect(await runRound(name, 1)).toBe(FUZZERS[name].cases);
});
