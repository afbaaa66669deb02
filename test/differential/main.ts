import { parseArgs } from 'node:util';
import { MongoClient } from 'mongodb';
import { TestNode } from '../support/node.js';
import { DEFAULT_DATABASE, RECORDED_SEEDS, record } from './recording.js';
import { AGREED, DISAGREED, describeCase, GROUPS, REFUSED, runRound } from './round.js';

const USAGE = `npm run differential -- --uri MONGODB_URI [--seeds COUNT] [--seed FIRST] [--database NAME] 
  [--only GROUP,...] [--allowed] [--record]

Sends the same random cases to a new Tesela node and to a MongoDB 8.0 replica set, and prints where they disagree.
Runs COUNT seeds of about 600 cases from FIRST on: by default 200 from 1, or the one seed given.
It works in the database NAME (tesela_differential), which must be empty, and drops it afterwards.
--only runs some of the groups ${Object.keys(GROUPS).join(', ')}.
--allowed also prints the cases that differ as the manual says.
--record runs the seeds that the tests replay, and saves MongoDB's answers to them.`;

function readArguments() {
  const text = { type: 'string' } as const;
  const flag = { type: 'boolean' } as const;
  const options = {
    uri: text,
    seed: text,
    seeds: text,
    database: text,
    only: text,
    allowed: flag,
    record: flag,
  } as const;
  try {
    const {
      uri,
      seed,
      seeds = seed ? '1' : '200',
      database = DEFAULT_DATABASE,
      only,
      allowed,
      record: records,
    } = parseArgs({ options }).values;
    if (!uri) throw new Error('Give the URI of a MongoDB.');
    if (![seed ?? '1', seeds].every((digits) => /^[1-9]\d{0,6}$/.test(digits)))
      throw new Error('Give whole numbers from 1.');
    if (records && (only || database !== DEFAULT_DATABASE)) throw new Error('--record takes no --only or --database.');
    const groups = only?.split(',');
    if (groups?.some((group) => !(group in GROUPS))) throw new Error(`There is no such group in ${only}.`);
    const asked = Array.from({ length: Number(seeds) }, (_, at) => Number(seed ?? 1) + at);
    return { uri, seeds: records ? RECORDED_SEEDS : asked, groups, database, allowed, records };
  } catch (error) {
    console.error(`${(error as Error).message}\n\n${USAGE}`);
    process.exit(2);
  }
}

const { uri, seeds, groups, database, allowed, records } = readArguments();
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
  for (const seed of seeds) {
    if (interrupted) break;
    const cases = await runRound({ subject, reference }, seed, groups);
    if (records) record(seed, cases);
    for (const each of cases) {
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
