import { expect, test } from 'vitest';
import { FUZZERS, runRound } from './fuzzers.js';

test.each(Object.keys(FUZZERS))('damaged input to the %s parsers does no harm', async (name) => {
  expect(await runRound(name, 1)).toBe(FUZZERS[name].cases);
});
