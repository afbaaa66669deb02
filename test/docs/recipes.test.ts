import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { MongoClient } from 'mongodb';
import { afterAll, beforeEach, expect, onTestFinished, test } from 'vitest';
import { eventsIn, keysOf, User } from '../cli/run.js';
import { times } from '../node/harness.js';
import { TestNode } from '../support/node.js';
import { examplesOf, start } from './examples.js';

const [preamble] = examplesOf('guides/change-streams.md');
const recipes = examplesOf('guides/recipes.md');
const codeOf = (section, language = 'js') =>
  recipes.find((recipe) => recipe.section === section && recipe.language === language).code;

const node = await TestNode.start();
const other = await node.connect();
const orders = other.db('shop').collection('orders');
afterAll(() => node.dispose());
beforeEach(() => other.db('shop').dropDatabase());

/** Starts a recipe as a program of its own, which `stop` cuts off wherever it is. */
async function run(code) {
  const connecting = preamble.code.replace(/^import .*/, '').replace('mongodb://127.0.0.1:27017', node.uri);
  const variables = await start(`${connecting}; return { client, db, orders };`, { MongoClient }).finished;
  const { printed, finished } = start(code, variables);
  const ended = finished.catch((error) => error);
  const stop = () => variables.client.close();
  onTestFinished(stop);
  return { printed, ended, stop };
}

const consumers = async () => (await other.db('admin').command({ teselaConsumers: 1 })).consumers;
const enrolled = (pattern, count) =>
  expect.poll(async () => (await consumers()).filter(({ name }) => pattern.test(name)).length).toBe(count);
const place = (from, count) => orders.insertMany(times(count, (at) => ({ _id: from + at, cents: 10 })));

test('the cache ends up equal to the collection', async () => {
  await place(0, 3);
  const { printed, ended } = await run(`${codeOf('Keep a cache in step')}; return cache;`);
  await expect.poll(() => printed).toEqual(['ready with 3']);
  await orders.deleteOne({ _id: 0 });
  await orders.replaceOne({ _id: 1 }, { cents: 11 });
  await place(3, 1);
  const expected = await orders.find().toArray();
  await orders.drop();
  expect([...(await ended).values()]).toEqual(expected);
});

test('the copy ends up equal to the collection, though its program is cut off', async () => {
  const copy = other.db('archive').collection('orders');
  await place(0, 150);
  const first = await run(codeOf('Copy, then follow'));
  await expect.poll(() => copy.countDocuments()).toBeGreaterThan(110);
  await first.stop();
  await first.ended;
  await orders.updateMany({ _id: { $mod: [50, 0] } }, { $inc: { cents: 1 } });
  await orders.deleteMany({ _id: { $in: [7, 149] } });

  const second = await run(codeOf('Copy, then follow'));
  await expect.poll(() => copy.find().toArray()).toEqual(await orders.find().toArray());
  await orders.drop();
  expect(await second.ended).toBeUndefined();
});

test('the command line keeps the documents and their changes in a file', async () => {
  await place(0, 2);
  const user = new User(node.uri);
  await user.watch(...codeOf('Copy, then follow', 'sh').trim().split(' ').slice(2));
  await place(2, 1);
  await expect.poll(() => keysOf(eventsIn(readFileSync(join(user.home, 'orders.jsonl'), 'utf8')))).toEqual([0, 1, 2]);
});

test('the total counts each order once, with two copies of the program running', async () => {
  const copies = [await run(codeOf('Process exactly once')), await run(codeOf('Process exactly once'))];
  await enrolled(/revenue/, 1);
  await place(0, 30);
  await expect.poll(() => other.db('shop').collection('totals').findOne()).toMatchObject({ cents: 300 });
  await expect.poll(async () => (await consumers()).find(({ name }) => name === 'revenue').lagMs).toBe(0);
  expect(await Promise.race(copies.map(({ ended }) => ended))).toMatchObject({ codeName: 'ConsumerOvertaken' });
  expect(await other.db('shop').collection('totals').findOne()).toMatchObject({ cents: 300 });
});

test('the workers get every order once between them', async () => {
  const { printed } = await run(codeOf('Share a stream among workers'));
  await enrolled(/shipping/, 4);
  await place(0, 40);
  await expect.poll(() => printed.length).toBe(40);
  const words = printed.map((line) => line.split(' '));
  expect(new Set(words.map(([, worker]) => worker)).size).toBe(4);
  expect(words.map(([, , , id]) => Number(id)).sort((a, b) => a - b)).toEqual(times(40, (id) => id));
});
