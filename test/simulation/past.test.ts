import { expect, test } from 'vitest';
import { simulatePast } from './past.js';

const SEEDS = Number(process.env.TESELA_PAST_SEEDS ?? 8);

test(`in ${SEEDS} seeds with faults, live queries equal \`find\`, undo restores every byte, and a restore equals a replay`, async () => {
  const counts = {};
  for (let seed = 1; seed <= SEEDS; seed++) {
    const met = await simulatePast(seed).catch((cause) => {
      throw new Error(`Seed ${seed} failed`, { cause });
    });
    for (const [what, times] of Object.entries(met)) counts[what] = (counts[what] ?? 0) + times;
  }
  for (const what of ['live event', 'live resume', 'undo', 'increment', 'restore'])
    expect(counts[what], what).toBeGreaterThan(0);
});
