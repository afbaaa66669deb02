import { inspect, parseArgs } from 'node:util';
import { simulate } from './simulate.js';

const USAGE = `npm run simulate -- [--seeds COUNT] [--seed FIRST] [--trace]

Runs COUNT seeds from FIRST on: by default 100 from 1, or the one seed given. --trace tells what happens when.`;

function readArguments() {
  const options = { seed: { type: 'string' }, seeds: { type: 'string' }, trace: { type: 'boolean' } } as const;
  try {
    const { seed, seeds = seed ? '1' : '100', trace } = parseArgs({ options }).values;
    if (![seed ?? '1', seeds].every((text) => /^[1-9]\d{0,8}$/.test(text))) {
      throw new Error('Give whole numbers from 1.');
    }
    return { first: Number(seed ?? 1), count: Number(seeds), trace };
  } catch (error) {
    console.error(`${(error as Error).message}\n\n${USAGE}`);
    process.exit(2);
  }
}

const { first, count, trace } = readArguments();
const totals: Record<string, number> = {};
const failed: number[] = [];
for (let seed = first; seed < first + count; seed++) {
  try {
    const { fingerprint, counts } = await simulate(seed, trace ? console.log : undefined);
    for (const [what, times] of Object.entries(counts)) totals[what] = (totals[what] ?? 0) + times;
    if (count === 1) console.log(`Seed ${seed} has the fingerprint ${fingerprint}.`);
  } catch (error) {
    failed.push(seed);
    console.log(`Seed ${seed} failed: ${inspect(error, { depth: 4 })}`);
  }
  if (count > 100 && (seed - first + 1) % 100 === 0) console.error(`${seed - first + 1} of ${count} seeds`);
}
for (const [what, times] of Object.entries(totals).sort()) console.log(`${String(times).padStart(9)}  ${what}`);
if (failed.length > 0) console.log(`Replay one with: npm run simulate -- --seed ${failed[0]} --trace`);
console.log(`${count - failed.length} passed, ${failed.length} failed`);
process.exitCode = Number(failed.length > 0);
