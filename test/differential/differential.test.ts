import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { ownNode, sharedNode } from '../node/harness.js';
import { ALLOWANCES } from './allowances.js';
import { AGREED, describeCase, REFUSED, runRound } from './round.js';

const shared = sharedNode();

test('the manual states each difference that the fuzzer allows', () => {
  const manual = readFileSync('docs/compatibility.md', 'utf8').replaceAll(/\s+/g, ' ');
  expect(ALLOWANCES.map(({ says }) => says).filter((says) => !manual.includes(says))).toEqual([]);
});

test.for([1, 2])('a node answers alike with indexes and without them, seed %i', async (seed) => {
  const other = await ownNode().start();
  const reference = (await other.connect()).db(shared.db.databaseName);
  const cases = await runRound({ subject: shared.db, reference }, seed);

  expect(cases.filter(({ verdict }) => verdict !== AGREED && verdict !== REFUSED).map(describeCase)).toEqual([]);
  expect(cases.filter(({ verdict }) => verdict === AGREED).length).toBeGreaterThan(cases.length * 0.75);
});
