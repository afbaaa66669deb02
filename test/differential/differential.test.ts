import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { sharedNode } from '../node/harness.js';
import { ALLOWANCES } from './allowances.js';
import { DEFAULT_DATABASE, RECORDED_SEEDS } from './recording.js';
import { AGREED, DISAGREED, describeCase, runRound } from './round.js';

const shared = sharedNode();

test('the manual states each difference that the fuzzer allows', () => {
  const manual = readFileSync('docs/reference/compatibility.md', 'utf8').replaceAll(/\s+/g, ' ');
  expect(ALLOWANCES.map(({ says }) => says).filter((says) => !manual.includes(says))).toEqual([]);
});

test.for(RECORDED_SEEDS)('a node gives the answers that MongoDB gave to seed %i', async (seed) => {
  const cases = await runRound({ subject: shared.client.db(DEFAULT_DATABASE) }, seed);

  expect(cases.filter(({ verdict }) => verdict === DISAGREED).map(describeCase)).toEqual([]);
  expect(cases.filter(({ verdict }) => verdict === AGREED).length).toBeGreaterThan(cases.length * 0.75);
});
