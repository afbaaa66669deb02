// Packs a small data directory made by the present build, with what it must show, into test/node/fixtures.
// A released format's fixture is never replaced: raise the directory's format, and this adds the next one.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Binary, BSON, Decimal128, Double, Long, MaxKey, MongoClient, ObjectId, Timestamp, UUID } from 'mongodb';
import { packFiles, writeFixture } from '../test/node/fixtures/files.js';
import { eventsAfter, LOGIN, survey } from '../test/node/fixtures/survey.js';

const ROOT = join(import.meta.dirname, '..');
const dataDir = mkdtempSync(join(tmpdir(), 'tesela-fixture-'));
process.on('exit', () => rmSync(dataDir, { recursive: true }));

async function addFirstUser(uri) {
  const client = new MongoClient(uri);
  await client.db('admin').command({ createUser: LOGIN.auth.username, pwd: LOGIN.auth.password, roles: ['root'] });
  await client.close();
}

async function withNode(signal, work) {
  const isNew = readdirSync(dataDir).length === 0;
  const args = [join(ROOT, 'bin/tesela.js'), 'start', '--data-dir', dataDir, '--port', '0', '--log-level', 'warn'];
  const node = spawn(process.execPath, args, { stdio: ['ignore', 'pipe', 'inherit'] });
  const uri = String(await once(node.stdout, 'data')).trim();
  const client = new MongoClient(uri, LOGIN);
  try {
    if (isNew) await addFirstUser(uri);
    return await work(client);
  } finally {
    await client.close();
    node.kill(signal);
    await once(node, 'close');
  }
}

/** Every kind of record, event and key. Returns a retryable write, with the reply that it earned. */
async function exercise(client, name) {
  const [db, admin] = [client.db(name), client.db('admin')];
  const ids = [
    null,
    -1.5,
    7,
    Long.MAX_VALUE,
    Decimal128.fromString('0.10'),
    'añ\0o',
    { a: [1] },
    new Binary(Buffer.of(0, 255)),
  ];
  ids.push(new UUID(), new ObjectId(), true, new Date(1e12), new Timestamp({ t: 1, i: 2 }));
  const items = await db.createCollection('items', { changeStreamPreAndPostImages: { enabled: true } });
  await items.createIndex({ n: 1 }, { unique: true });
  await db.command({
    insert: 'items',
    documents: ids.map((_id, n) => ({ _id, n, tags: [new Double(n), 'É'], inner: { 0: 1 } })),
  });
  await items.createIndexes([
    { key: { tags: -1, n: 1 }, collation: { locale: 'es', strength: 1 } },
    { key: { at: 1 }, expireAfterSeconds: 60, sparse: true },
    { key: { doomed: 1 } },
  ]);
  await items.dropIndex('doomed_1');
  await db.command({ collMod: 'items', validator: { n: { $type: 'number' } } });
  await db.createCollection('view', { viewOn: 'items', pipeline: [{ $project: { n: 1 } }] });
  for (const _id of [5, 'a', 'z']) await admin.command({ split: items.namespace, middle: { _id } });
  await admin.command({ mergeChunks: items.namespace, bounds: [{ _id: 'a' }, { _id: new MaxKey() }] });
  await Promise.all([1, 2, 3].map(() => items.updateOne({ _id: 7 }, { $inc: { 'inner.0': 1 }, $unset: { tags: 1 } })));
  await client.withSession((session) =>
    session.withTransaction(async () => {
      await items.replaceOne({ _id: true }, { n: 100 }, { session });
      await items.deleteOne({ _id: -1.5 }, { session });
      await db.collection('old').insertOne({ _id: 1 }, { session });
    }),
  );
  await db.collection('old').rename('new');
  const places = db.collection('places');
  await places.createIndexes([{ key: { name: 'text' } }, { key: { at: '2dsphere' } }, { key: { on: '2d' } }]);
  await places.insertOne({ _id: 1, name: 'Running waters', at: { type: 'Point', coordinates: [2, 41] }, on: [1, 2] });
  // The images of an update to a large document are stored as a patch.
  const large = await db.createCollection('large', { changeStreamPreAndPostImages: { enabled: true } });
  await large.insertOne({ _id: 1, n: 0, text: 'x'.repeat(70_000) });
  for (const n of [1, 2]) await large.updateOne({ _id: 1 }, { $set: { n } });
  await client.db(`${name}-dropped`).collection('items').insertOne({ _id: 1 });
  await client.db(`${name}-dropped`).dropDatabase();

  const resources = [
    { db: name, collection: 'items' },
    { db: '', collection: '' },
    { cluster: true },
    { anyResource: true },
  ];
  const privileges = resources.map((resource) => ({ resource, actions: ['collStats'] }));
  await admin.command({ createRole: name, privileges, roles: [{ role: 'read', db: name }] });
  await db.command({ createRole: 'doomed', privileges: [], roles: [] });
  const roles = ['doomed', { role: name, db: 'admin' }];
  for (const user of ['kept', 'doomed']) await db.command({ createUser: user, pwd: name, roles, customData: { n: 1 } });
  await db.command({ dropUser: 'doomed' });
  await db.command({ dropAllRolesFromDatabase: 1 });

  const consuming = items.watch([{ $tesela: { consumer: name, snapshot: true, partition: { index: 1, of: 2 } } }]);
  await admin.command({ teselaAck: name, token: (await consuming.next())._id });
  await consuming.close();

  const session = client.startSession();
  const command = {
    findAndModify: 'new',
    query: { _id: 1 },
    update: { $inc: { n: 1 } },
    new: true,
    txnNumber: Long.fromInt(1000),
  };
  const { value } = await db.command(command, { session });
  const lsid = session.id;
  // A client that closes ends its sessions, which frees their results, so it is left with another to end.
  session.serverSession.id = { id: new UUID() };
  return { command: BSON.EJSON.serialize({ ...command, lsid, $db: name }, { relaxed: false }), value };
}

const configure = (client, parameter) => client.db('admin').command({ setClusterParameter: parameter });

// The store is that of the first run and the journal that of the second, as after a crash, so both are read.
const first = await withNode('SIGTERM', async (client) => {
  const stream = client.watch([], { maxAwaitTimeMS: 1 });
  await stream.tryNext();
  await configure(client, { teselaHistoryRetention: { seconds: 172_800 } });
  return { start: stream.resumeToken, retry: await exercise(client, 'stored') };
});
const state = packFiles(dataDir, 'state');
const second = await withNode('SIGKILL', async (client) => {
  await configure(client, { changeStreamOptions: { preAndPostImages: { expireAfterSeconds: 7200 } } });
  const retry = await exercise(client, 'journalled');
  await client.db('end').collection('end').insertOne({ _id: 1 });
  const invalidated = client
    .db('stored-dropped')
    .watch([{ $match: { operationType: 'invalidate' } }], { startAfter: first.start });
  const invalidate = (await invalidated.next())._id;
  return { retry, invalidate, events: await eventsAfter(client, first.start), contents: await survey(client) };
});

const format = readFileSync(join(dataDir, 'format.json'));
const name = `format-${JSON.parse(format).format}.json.gz`;
const path = join(ROOT, 'test/node/fixtures', name);
if (existsSync(path) && !process.argv.includes('--replace')) {
  console.error(`${path} exists. If its format has not been released, pass --replace.`);
  process.exit(1);
}
const files = { 'format.json': format.toString('base64'), ...state, ...packFiles(dataDir, 'journal') };
const { invalidate, events, contents } = second;
const fixture = { files, start: first.start, invalidate, events, contents, retries: [first.retry, second.retry] };
writeFixture(name, fixture);
console.log(path);
