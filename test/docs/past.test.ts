import { join } from 'node:path';
import { expect, test } from 'vitest';
import { User } from '../cli/run.js';
import { ownNode, times } from '../node/harness.js';
import { examplesOf, start } from './examples.js';

const withoutIds = (line) => line.replace(/\b[0-9a-f]{16}\b/, 'ID').replace(/( by .*)? at \d\d:\d\d:\d\d/, '');

async function openShop() {
  const node = await ownNode().start();
  const orders = (await node.connect()).db('shop').collection('orders');
  const user = new User(node.uri);
  /** Runs the blocks in one shell, and returns the lines that they print. */
  const run = async (...blocks) => {
    const { code, stdout, stderr } = await user.shell(`set -e +o pipefail\n${blocks.map(({ code }) => code).join('')}`)
      .ended;
    expect(code, stderr).toBe(0);
    return stdout.trimEnd().split('\n');
  };
  return { orders, user, run };
}

test('the examples of the live queries page print what it shows', async () => {
  const { orders, run } = await openShop();
  const [switchOn, program, watch] = examplesOf('guides/live-queries.md');
  await run(switchOn);
  const { printed, finished } = start(program.code, { orders });
  await finished;
  expect(printed).toEqual(program.output);
  expect((await run(watch)).map((line) => JSON.parse(line).documentKey?._id)).toEqual([2, undefined]);
});

test('the commands of "Undo a mistake" bring back an updated and then a dropped collection', async () => {
  const { orders, user, run } = await openShop();
  const examples = examplesOf('guides/undo.md');
  const under = (title) => examples.filter(({ section }) => section === title);
  const documents = times(3, (_id) => ({ _id, total: 10 * _id }));
  await run(...under('Undo a mistake'));
  await orders.insertMany(documents);
  await orders.updateMany({}, { $set: { total: -1 } });

  const undoing = under('A bad update, delete or insert');
  const shown = undoing.slice(1).flatMap(({ output }) => output);
  expect((await run(...undoing)).slice(-shown.length).map(withoutIds)).toEqual(shown.map(withoutIds));
  expect(await orders.find().toArray()).toEqual(documents);

  await orders.drop();
  const [prepare, restore, serve, copy] = under('A drop');
  await run(prepare, restore);
  // The page's own port may be taken, so the node is started here.
  const rescue = Object.assign(ownNode(), { dataDir: join(user.home, /--data-dir (\S+)/.exec(serve.code)[1]) });
  await run({ code: copy.code.replace('mongodb://127.0.0.1:27018', (await rescue.start()).uri) });
  await rescue.stop();
  expect(await orders.find().toArray()).toEqual(documents);
});
