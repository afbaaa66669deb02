import { fuzzBson } from './bson.js';
import { fuzzJournal } from './journal.js';
import { Dice } from './mutations.js';
import { fuzzPeers } from './peers.js';
import { fuzzRequests } from './requests.js';
import { fuzzTokens } from './tokens.js';
import { fuzzWire } from './wire.js';

/** Each with the number of cases in one round, which takes a few seconds at most. */
export const FUZZERS = {
  wire: { fuzz: fuzzWire, cases: 2000 },
  bson: { fuzz: fuzzBson, cases: 20_000 },
  tokens: { fuzz: fuzzTokens, cases: 5000 },
  journal: { fuzz: fuzzJournal, cases: 5000 },
  peers: { fuzz: fuzzPeers, cases: 2000 },
  requests: { fuzz: fuzzRequests, cases: 300 },
};

/** Runs one round, and returns how many cases that was. A failure names its input. */
export async function runRound(name, seed) {
  const { fuzz, cases } = FUZZERS[name];
  await fuzz(new Dice(seed), async (generate, check) => {
    for (let count = 0; count < cases; count++) {
      const input = generate();
      try {
        await check(input);
      } catch (cause) {
        throw new Error(`${name}, seed ${seed}, case ${count}, input in base64: ${input.toString('base64')}`, {
          cause,
        });
      }
    }
  });
  return cases;
}
