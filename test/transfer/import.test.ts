import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { User } from '../cli/run.js';
import { TestNode } from '../support/node.js';

let node;
let shop;

beforeAll(async () => {
  node = await TestNode.start(['--test-commands']);
  shop = (await node.connect()).db('shop');
});
afterAll(() => node.dispose());

function userWith(lines) {
  const user = new User(node.uri);
  writeFileSync(join(user.home, 'in.jsonl'), lines.map((line) => `${line}\n`).join(''));
  return user;
}

const numbered = (count) => Array.from({ length: count }, (_, id) => `{"_id":${id}}`);
const bytesIn = (name) => shop.collection(name).find({}, { raw: true }).toArray();

const EVERY_TYPE = [
  '{"_id":1,"2":5,"1":{"$numberDouble":"5.0"},"long":{"$numberLong":"9007199254740993"},"d":{"$numberDecimal":"5.00"}}',
  '{"_id":2,"far":{"$date":{"$numberLong":"-9223372036854775807"}},"t":{"$timestamp":{"t":0,"i":0}},"u":{"$undefined":true}}',
  '{"_id":3,"p":{"$dbPointer":{"$ref":"c","$id":{"$oid":"65f1c0de0000000000000000"}}},"c":{"$code":"f","$scope":{"a":1}}}',
  '{"_id":4,"$top":1,"a.b":{"\\u0024date":"soon"},"nul":"\\u0000","b":{"$binary":{"base64":"AQI=","subType":"02"}}}',
];

test('find | import keeps every byte, and so does --upsert', async () => {
  const line = `tesela import shop.types in.jsonl >&2 && tesela find shop.types | tesela import shop.copy >&2 &&
    tesela import shop.upserted in.jsonl --upsert >&2 && tesela find shop.copy`;
  const { code, stdout, stderr } = await userWith(EVERY_TYPE).shell(line).ended;
  expect(code, stderr).toBe(0);
  expect(stdout.trimEnd().split('\n')).toEqual(EVERY_TYPE);
  expect(await bytesIn('copy')).toEqual(await bytesIn('types'));
  expect(await bytesIn('upserted')).toEqual(await bytesIn('types'));
});

test.each([
  ['syntax', '{"_id": oops}', /Expected a value/],
  ['duplicate', '{"_id": 7}', /duplicate key.*--upsert/s],
  ['array', '{"_id": [1]}', /array/],
  ['deep', `${'{"a":'.repeat(181)}1${'}'.repeat(181)}`, /nest|depth|deep/i],
])('a bad line (%s) is named, with all before it stored and none after', async (name, bad, cause) => {
  const lines = numbered(name === 'duplicate' ? 50_000 : 3000).toSpliced(2500, 0, bad);
  const { code, stderr } = await userWith(lines).run('import', `shop.${name}`, 'in.jsonl');
  expect(code).toBe(1);
  expect(stderr).toMatch(cause);
  expect(stderr).toContain('Stopped at line 2501 of in.jsonl');
  expect(stderr).toContain('Stored 2,500 documents');
  expect(await shop.collection(name).countDocuments()).toBe(2500);
});

test('--upsert replaces by _id, and inserts a document that has none', async () => {
  await shop.collection('stock').insertOne({ _id: 1, old: true });
  const user = userWith(['[{"_id": 1, "n": 1},', '{"_id": 2}, {"n": 3}]']);
  const result = await user.json('import', 'shop.stock', 'in.jsonl', '--upsert');
  expect(result).toEqual({ namespace: 'shop.stock', inserted: 2, replaced: 1 });
  expect(await shop.collection('stock').findOne({ _id: 1 })).toEqual({ _id: 1, n: 1 });
});

test('a slow input is stored as it comes, and an interruption says how far it got', async () => {
  const run = new User(node.uri).start('import', 'shop.slow');
  run.process.stdin.write('{"_id": 1}\n{"_id": 2}\n{"_id"');
  await expect.poll(() => shop.collection('slow').countDocuments()).toBe(2);
  const { code, stderr } = await run.stop();
  expect(code).toBe(130);
  expect(stderr).toContain('Stored 2 documents in shop.slow');
});

test('a batch whose confirmation is lost is stored once', async () => {
  const data = { failCommands: ['insert'], writeConcernError: { code: 91, errmsg: 'stopping' } };
  await shop.admin().command({ configureFailPoint: 'failCommand', mode: { times: 1 }, data });
  expect((await userWith(['{}', '{}']).json('import', 'shop.once', 'in.jsonl')).inserted).toBe(2);
  expect(await shop.collection('once').countDocuments()).toBe(2);
});

test('find filters, sorts, limits and projects, and ends quietly when its reader does', async () => {
  await shop.collection('orders').insertMany(Array.from({ length: 20_000 }, (_, n) => ({ _id: n, total: n % 10 })));
  const user = new User(node.uri);
  const flags = ['--sort', '-total,_id', '--limit', '2', '--project', '{total: 0}'];
  expect((await user.run('find', 'shop.orders', '{total: {$lt: 5}}', ...flags)).stdout).toBe('{"_id":4}\n{"_id":14}\n');
  const firstLine = await user.shell('tesela find shop.orders | head -1').ended;
  expect(firstLine).toEqual({ code: 0, stdout: '{"_id":0,"total":0}\n', stderr: '' });
  const missing = await user.run('find', 'shop.nothing');
  expect(missing).toEqual({ code: 0, stdout: '', stderr: 'The collection shop.nothing does not exist.\n' });
});

test('with several nodes in the URI, a cursor is read from the one that has it', async () => {
  const other = await TestNode.start();
  onTestFinished(() => other.dispose());
  // Two single nodes look like the routers of one cluster, and the driver picks between them at random.
  for (const db of [shop, (await other.connect()).db('shop')]) {
    await db
      .collection('wide')
      .insertMany(Array.from({ length: 400 }, (_, _id) => ({ _id, pad: 'x'.repeat(100_000) })));
  }
  const uri = `mongodb://127.0.0.1:${node.port},127.0.0.1:${other.port}/?localThresholdMS=10000`;
  expect(await new User(uri).shell('tesela find shop.wide | wc -l').ended).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('400'),
  });
});
