import { setTimeout as sleep } from 'node:timers/promises';
import { MongoClient } from 'mongodb';
import { expect, onTestFinished, test } from 'vitest';
import { User } from '../cli/run.js';
import { TestNode } from '../support/node.js';
import { expectSameContents, mixedId } from './support.js';
import { Workload } from './workload.js';

const KILLS = 10;
const SEED = Number(process.env.SEED ?? 1);

async function startNode() {
  const node = await TestNode.start();
  onTestFinished(() => node.dispose());
  return node;
}

// With MIGRATE_FROM, the source is that server, such as a real MongoDB, and not a second Tesela.
test(`a migration under writes that is killed ten times ends equal (seed ${SEED})`, { timeout: 600_000 }, async () => {
  const from = process.env.MIGRATE_FROM ?? (await startNode()).uri;
  const client = await MongoClient.connect(from);
  const source = client.db(`migrate_test_${process.pid}`);
  const workload = new Workload(source, { seed: SEED, items: 8000 });
  onTestFinished(async () => {
    await workload.stop();
    await source.dropDatabase();
    await client.close();
  });
  const node = await startNode();
  const targetClient = await node.connect();
  const target = targetClient.db(source.databaseName);
  const state = targetClient.db('_tesela');
  const user = new User(node.uri);
  const line = ['migrate', '--from', from, source.databaseName];
  const progress = async () =>
    JSON.stringify([await state.collection('migrations').findOne(), await target.collection('items').countDocuments()]);

  await workload.setUp();
  workload.start();
  for (let kill = 0; kill < KILLS; kill++) {
    const before = await progress();
    const run = user.start(...line);
    const isWorking = async () => run.process.exitCode !== null || (await progress().catch(() => before)) !== before;
    await expect.poll(isWorking, { timeout: 120_000, interval: 20 }).toBe(true);
    await sleep(workload.below(100 * (kill + 1)));
    const { code, stderr } = await run.stop('SIGKILL');
    expect(code, stderr).toBe(null);
    // This spares the test the seconds for which the next run would wait for the one that was killed.
    if (kill > 0) await state.collection('migrationLeases').deleteMany({});
  }
  await user.json(...line, '--until', 'now');
  await workload.stop();
  await user.json(...line, '--until', 'now');

  expect(await user.run(...line, '--compare')).toMatchObject({ code: 0, stdout: '' });
  await expectSameContents(target, source);
  await target.collection('items').updateOne({ _id: mixedId(7000) }, { $set: { planted: true } }, { upsert: true });
  const { code, stdout } = await user.run(...line, '--compare');
  expect(code).toBe(1);
  expect(stdout).toMatch(/^\S+\.items\tdocument\t7000\t.*\n$/);
});
