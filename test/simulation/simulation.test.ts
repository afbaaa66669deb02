import { expect, test } from 'vitest';
import { simulate } from './simulate.js';

const SEEDS = 30;

test(`${SEEDS} seeds pass, and between them meet every kind of fault and change`, async () => {
  const met = new Set();
  for (let seed = 1; seed <= SEEDS; seed++) {
    const { counts } = await simulate(seed).catch((cause) => {
      throw new Error(`Replay with: npm run simulate -- --seed ${seed} --trace`, { cause });
    });
    for (const [what, times] of Object.entries(counts)) if (times > 0) met.add(what);
  }
  const faults =
    'crash, stop, power cut, lost disk, pause, cut from the journal, cut from peers, isolation, clock jump, join, amnesia of the only witness';
  const effects =
    'place record, hold record, lack record, recount record, drain, stranded, resent record, record out of order, record of a crowd, barrier on a node that was behind, staged part, spill, retry, unknown write';
  const work = 'transaction, resume, split, mergeChunks, moveRange, drop, createIndexes, dropIndexes, collMod';
  expect([...met]).toEqual(expect.arrayContaining([faults, effects, work].flatMap((list) => list.split(', '))));
});

test('a seed replays exactly, whatever ran before it', async () => {
  const fingerprintsOf = async (seeds) => {
    const fingerprints = {};
    for (const seed of seeds) fingerprints[seed] = (await simulate(seed)).fingerprint;
    return fingerprints;
  };
  const first = await fingerprintsOf([101, 102, 103]);
  expect(await fingerprintsOf([103, 102, 101])).toEqual(first);
  expect(new Set(Object.values(first)).size).toBe(3);
});
