import { parseArgs } from 'node:util';
import { MongoClient } from 'mongodb';
import { TestNode } from '../support/node.js';
import { AGREED, DISAGREED, describeCase, REFUSED, runRound } from './round.js';

const USAGE = `npm run differential -- --uri MONGODB_URI [--seeds COUNT] [--seed FIRST] [--database NAME] [--allowed]

Sends the same random cases to a new Tesela node and to a MongoDB 8.0 replica set, and prints where they disagree.
Runs COUNT seeds of 500 cases from FIRST on: by default 200 from 1, or the one seed given.
It works in the database NAME (tesela_differential), which must be empty, and drops it afterwards.
--allowed also prints the cases that differ as the manual says.`;

function readArguments() {
  const text = { type: 'string' } as const;
  const options = { uri: text, seed: text, seeds: text, database: text, allowed: { type: 'boolean' } } as const;
  try {
    const {
      uri,
      seed,
      seeds = seed ? '1' : '200',
      database = 'tesela_differential',
      allowed,
    } = parseArgs({ options }).values;
    if (!uri) throw new Error('Give the URI of a MongoDB.');
    if (![seed ?? '1', seeds].every((digits) => /^[1-9]\d{0,8}$/.test(digits)))
      throw new Error('Give whole numbers from 1.');
    return { uri, first: Number(seed ?? 1), count: Number(seeds), database, allowed };
  } catch (error) {
    console.error(`${(error as Error).message}\n\n${USAGE}`);
    process.exit(2);
  }
}

const { uri, first, count, database, allowed } = readArguments();
const client = await MongoClient.connect(uri, {
  writeConcern: { w: 1, journal: false },
  retryWrites: false,
  // A message of MongoDB's can quote half of a character.
  enableUtf8Validation: false,
});
const reference = client.db(database);
if (await reference.listCollections().hasNext()) {
  console.error(`The database ${database} is not empty. Drop it, or name another with --database.`);
  process.exit(2);
}
const node = await TestNode.start();
const totals: Record<string, number> = {};
let interrupted = false;
for (const signal of ['SIGINT', 'SIGTERM']) {
  process.once(signal, () => {
    interrupted = true;
  });
}
try {
  const subject = (await node.connect()).db(database);
  for (let seed = first; seed < first + count && !interrupted; seed++) {
    for (const each of await runRound({ subject, reference }, seed)) {
      for (const what of [`${each.kind} cases`, each.verdict, 'in all']) totals[what] = (totals[what] ?? 0) + 1;
      if (allowed ? ![AGREED, REFUSED].includes(each.verdict) : each.verdict === DISAGREED)
        console.log(`${each.verdict}\n${describeCase(each)}\n`);
    }
    console.error(`Seed ${seed}: ${totals['in all']} cases so far, ${totals[DISAGREED] ?? 0} disagreed`);
  }
} finally {
  await node.dispose();
  await reference.dropDatabase();
  await client.close();
}
for (const [what, times] of Object.entries(totals).sort()) console.log(`${String(times).padStart(9)}  ${what}`);
process.exitCode = Number(DISAGREED in totals || interrupted);
