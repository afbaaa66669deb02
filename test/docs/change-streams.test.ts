import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { MongoClient } from 'mongodb';
import { afterAll, describe, expect, test } from 'vitest';
import { EXECUTABLE, TestNode } from '../support/node.js';
import { examplesOf, start } from './examples.js';

const [preamble, ...examples] = examplesOf('guides/change-streams.md');

/** The examples that print nothing change a setting, which is read back instead. */
const SETTINGS = {
  Retention: { _id: 'teselaHistoryRetention', seconds: 172_800 },
  'Pre-images and post-images': { _id: 'changeStreamOptions', preAndPostImages: { expireAfterSeconds: 3600 } },
};

const isEndless = ({ section }) => section === 'Open a stream';
const isSilent = ({ output }) => output.length === 0;

const node = await TestNode.start();
const other = await node.connect();
afterAll(() => node.dispose());

/** Runs the page's own preamble against an empty database, and gives the variables that it declares. */
async function connect({ onTestFinished }) {
  await other.db('shop').dropDatabase();
  const code = preamble.code
    .replace(/^import .*/, '')
    .replace('mongodb://127.0.0.1:27017', `${node.uri}/?monitorCommands=true`);
  const variables = await start(`${code}; return { client, db, orders };`, { MongoClient }).finished;
  onTestFinished(() => variables.client.close());
  return variables;
}

describe('the examples of the change streams page', () => {
  test.for(examples.filter((example) => !isEndless(example) && !isSilent(example)))(
    '$section prints what the page shows',
    async ({ code, output }, context) => {
      const { printed, finished } = start(code, await connect(context));
      await finished;
      expect(printed).toEqual(output);
    },
  );

  test.for(examples.filter(isEndless))(
    '$section shows an insert by another session',
    async ({ code, output }, context) => {
      const { client, orders } = await connect(context);
      const opened = new Promise((resolve) => client.once('commandSucceeded', resolve));
      // In mongosh a collection is a property of `db`, and the prompt awaits what is typed.
      const { printed, finished } = start(code.replace(/^\(async/m, 'await $&'), { orders, db: { orders } });
      await opened;
      await other.db('shop').collection('orders').insertOne({ _id: 1 });
      await expect.poll(() => printed).toEqual(output);

      // Only the end of the collection ends the loop.
      await Promise.all([other.db('shop').dropDatabase(), expect(finished).rejects.toThrow('ChangeStream is closed')]);
    },
  );

  test.for(examples.filter(isSilent))('$section changes its setting from $language', async (example, context) => {
    const admin = other.db('admin');
    await admin.command({ setClusterParameter: { teselaHistoryRetention: { seconds: 86_400 } } });
    await admin.command({
      setClusterParameter: { changeStreamOptions: { preAndPostImages: { expireAfterSeconds: 60 } } },
    });

    if (example.language === 'js') await start(example.code, await connect(context)).finished;
    else await runInShell(example.code);

    const setting = SETTINGS[example.section];
    expect((await admin.command({ getClusterParameter: setting._id })).clusterParameters).toMatchObject([setting]);
  });
});

function runInShell(script) {
  const env = { ...process.env, TESELA_URI: node.uri, NODE: process.execPath, EXECUTABLE };
  return promisify(execFile)('sh', ['-ec', `tesela() { "$NODE" "$EXECUTABLE" "$@"; }\n${script}`], { env });
}
