import { Binary, Decimal128, Double, Long, ObjectId, Timestamp } from 'mongodb';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { keysOf, User } from '../cli/run.js';
import { sharedNode, times, together } from '../node/harness.js';
import { inTransaction } from '../streams/support.js';
import { POSTGRES_PASSWORD, TestPostgres } from '../support/postgres.js';
import { contentsOf, linesIn, tablesOf } from './support.js';

const shared = sharedNode();
let postgres: TestPostgres;

beforeAll(async () => {
  postgres = await TestPostgres.start();
}, 600_000);
afterAll(() => postgres?.dispose());

function job(...flags) {
  const user = new User(shared.node.uri);
  const line = [shared.db.databaseName, '--to', postgres.url, '--until', 'now', ...flags];
  return {
    user,
    catchUp: (...more) => user.events(...line, ...more),
    run: (...more) => user.run('watch', ...line, ...more),
  };
}

const tables = () => tablesOf(postgres, shared.db.databaseName);
const expectInStep = async () => expect(await tables()).toEqual(await contentsOf(shared.db));
const idsIn = async (name) =>
  Object.values((await tables())[name] ?? {})
    .map(({ _id }) => Number(_id.$numberInt))
    .sort();

test('tables follow values of every type, updates of every kind, drops and renames', async () => {
  const { db } = shared;
  const items = db.collection(`it"ems'; DROP TABLE x; --\n%s`);
  const ids = [1, Long.fromString('9007199254740993'), new Double(2), 'a\'"\\\t😀', new ObjectId(), { z: 1, a: [2] }];
  const values = { at: new Date(-5), cost: Decimal128.fromString('1.50'), bytes: new Binary([0, 255]), tiny: 1e-9 };
  const more = { stamp: new Timestamp({ t: 1, i: 2 }), list: [1, 2, 3, { deep: 1 }], map: { 0: 'a' }, gone: 1 };
  await items.insertMany(ids.map((_id) => ({ _id, ...values, ...more })));
  await db.createCollection('empty');
  await db.collection('old').insertOne({ _id: 1 });
  const { catchUp } = job('--snapshot');
  await catchUp();
  await expectInStep();

  await items.updateMany({}, { $set: { flat: { a: null } } });
  await items.updateOne(
    { _id: ids[0] },
    { $set: { 'list.3.deep': 2, 'list.6': 0, 'map.0': 'b' }, $unset: { gone: 1 } },
  );
  await items.updateOne({ _id: ids[1] }, [{ $set: { list: { $slice: ['$list', 2] } } }]);
  await items.updateOne({ _id: ids[2] }, [
    { $replaceWith: { $setField: { field: 'a.b', input: '$$ROOT', value: 1 } } },
  ]);
  await items.replaceOne({ _id: ids[3] }, { fresh: true });
  await items.deleteOne({ _id: ids[4] });
  await items.updateOne({ _id: ids[5] }, { $inc: { gone: 1 } });
  await db.collection('old').rename('empty', { dropTarget: true });
  await db.collection('old').insertOne({ _id: 2 });
  await db.collection('old_pkey').insertOne({ _id: 3 });
  await db.collection('brief').insertOne({ _id: 4 });
  await db.dropCollection('brief');
  await db.createCollection('view', { viewOn: 'old' });
  await shared.client.db('elsewhere').collection('guest').insertOne({ _id: 5 });
  await shared.client.db('admin').command({ renameCollection: 'elsewhere.guest', to: `${db.databaseName}.guest` });
  await catchUp();
  await expectInStep();

  await postgres.rows('DELETE FROM tesela$.positions');
  await catchUp();
  await expectInStep();
});

test('a transaction arrives whole, past --batch and --limit, and a missing row is fetched', async () => {
  const items = shared.db.collection('items');
  await items.insertOne({ _id: 0, kept: true });
  const { catchUp } = job('--batch', '2', '--since', 'now');
  await catchUp();
  await inTransaction(shared.client, (session) =>
    items.insertMany(
      times(5, (at) => ({ _id: at + 1 })),
      { session },
    ),
  );
  await items.updateOne({ _id: 0 }, { $set: { changed: true } });
  await catchUp('--limit', '1');
  expect(await postgres.rows(`SELECT count(*)::int FROM ${items.namespace} GROUP BY xmin::text`)).toEqual([
    { count: 5 },
  ]);
  await catchUp();
  await expectInStep();
});

test('a copy begins with the existing documents unless a start is named, and takes them only once', async () => {
  const items = shared.db.collection('items');
  await items.insertMany([{ _id: 1 }, { _id: 2 }]);
  const { run } = job('--consumer', shared.db.databaseName);
  expect((await run()).code).toBe(0);
  await expectInStep();
  await items.insertOne({ _id: 3 });
  expect((await run()).stderr).toContain('Delivered 1 event');
  await expectInStep();
});

test('what PostgreSQL cannot hold is named and stops delivery, or is set aside from its transaction', async () => {
  const items = shared.db.collection('items');
  await items.insertOne({ _id: 1 });
  const documents = [{ _id: 2 }, { _id: 3, note: { text: 'a\0b' } }, { _id: 4 }];
  await inTransaction(shared.client, (session) => items.insertMany(documents, { session }));
  await shared.db.collection('n'.repeat(64)).insertOne({ _id: 5 });
  const { user, run, catchUp } = job('--from-oldest', '--op', 'insert');

  const { code, stderr } = await run();
  expect([code, await idsIn('items')]).toEqual([1, [1]]);
  expect(stderr).toContain(`the insert of {"_id":3} in ${items.namespace}: its field "note.text" has a NUL`);
  expect(stderr).not.toContain(POSTGRES_PASSWORD);
  await catchUp('--dead-letter', 'dead');
  expect([await idsIn('items'), keysOf(linesIn(user, 'dead'))]).toEqual([
    [1, 2, 4],
    [3, 5],
  ]);
});

test("a partition's drop or rename leaves alone what the others have written since", async () => {
  const { db } = shared;
  const fill = (name, from) => db.collection(name).insertMany(times(12, (at) => ({ _id: from + at })));
  await Promise.all([fill('dropped', 0), fill('renamed', 0), fill('gone', 0)]);
  const workers = times(2, (index) => job('--snapshot', '--partition', `${index}/2`));
  await together(2, (index) => workers[index].catchUp());
  await Promise.all([db.dropCollection('dropped'), db.dropCollection('gone'), db.renameCollection('renamed', 'new')]);
  await Promise.all([fill('dropped', 6), fill('renamed', 6)]);
  for (const worker of workers) await worker.catchUp();
  await expectInStep();
});

test('a pipeline keeps a field out of the table through updates too', async () => {
  const items = shared.db.collection('items');
  await items.insertOne({ _id: 1, card: 1 });
  const { run, catchUp } = job('--snapshot', '--pipeline', '{$unset: "fullDocument.card"}');
  expect(await run()).toMatchObject({ code: 2, stderr: expect.stringContaining('--full-document') });
  await catchUp('--full-document');
  await items.updateOne({ _id: 1 }, { $set: { card: 2, paid: true } });
  await catchUp('--full-document');
  expect(await postgres.rows(`SELECT doc FROM ${items.namespace}`)).toEqual([{ doc: { _id: 1, paid: true } }]);
});

test('a seek rewinds a table that has a consumer', async () => {
  const items = shared.db.collection('items');
  await items.insertOne({ _id: 1 });
  const { user, catchUp } = job('--from-oldest', '--consumer', 'tables');
  await catchUp();
  await postgres.rows(`TRUNCATE ${items.namespace}`);
  await user.json('consumer', 'seek', 'tables', '--to', '1h');
  await catchUp();
  await expectInStep();
});

test.for([
  ['--match', '{n: {$gt: 0}}'],
  ['--live', '{n: {$gt: 0}}'],
  ['--live', '{n: {$gt: 0}}', '--pipeline', '{$unset: "fullDocument.secret"}'],
])('with %j, a table has just the documents that match', async (flags) => {
  const options = { changeStreamPreAndPostImages: { enabled: true } };
  const [items, brief] = await Promise.all(['items', 'brief'].map((name) => shared.db.createCollection(name, options)));
  await items.insertMany(times(6, (_id) => ({ _id, n: _id })));
  await brief.insertOne({ _id: 1, n: 1 });
  const { catchUp } = job(...flags);
  await catchUp();
  expect([await idsIn('items'), await idsIn('brief')]).toEqual([[1, 2, 3, 4, 5], [1]]);

  await items.updateOne({ _id: 0 }, { $set: { n: 1 } });
  await items.updateOne({ _id: 1 }, { $set: { n: 0 } });
  await items.replaceOne({ _id: 2 }, {});
  await items.deleteOne({ _id: 3 });
  await items.updateOne({ _id: 4 }, { $inc: { n: 1 } });
  await items.deleteMany({ n: { $not: { $gt: 0 } } });
  await brief.drop();
  await catchUp();
  await expectInStep();
});

describe('a backlog, whose batches are copied in on two connections,', () => {
  /** Twelve batches, each large enough to be copied early, for a table that exists. */
  async function backlog(alter = (_table) => 'SELECT') {
    const items = shared.db.collection('items');
    await items.insertOne({ _id: -1 });
    const { catchUp, run, user } = job('--batch', '100');
    await catchUp();
    await postgres.rows(alter(items.namespace));
    const documents = times(1200, (_id) => ({ _id, text: String(_id).repeat(6000).slice(0, 6000) }));
    return { items, documents, catchUp, run, user };
  }

  test('arrives whole', async () => {
    const { items, documents, catchUp } = await backlog();
    await items.insertMany(documents);
    await catchUp();
    await expectInStep();
  });

  test('takes over a row that the table has already, and sets aside one that it refuses', async () => {
    const { items, documents, catchUp, user } = await backlog((table) => `INSERT INTO ${table} VALUES ('1150', '{}')`);
    await items.insertMany(documents.with(650, { _id: 650, text: '\0' }));
    await catchUp('--dead-letter', 'dead');
    expect(keysOf(linesIn(user, 'dead'))).toEqual([650]);
    await items.deleteOne({ _id: 650 });
    await expectInStep();
  });

  test('stops at a row that the table refuses, with nothing after it written', async () => {
    const { items, documents, run } = await backlog((table) => `ALTER TABLE ${table} ADD CHECK (id <> '650')`);
    await items.insertMany(documents);
    expect((await run()).code).toBe(1);
    const [extent] = await postgres.rows(`SELECT count(*)::int, max(id::int) FROM ${items.namespace}`);
    expect(extent).toEqual({ count: 651, max: 649 });
  });

  test('loses and repeats nothing when its connections are cut', async () => {
    const { items, documents, run } = await backlog();
    await items.insertMany(documents);
    const running = run();
    const countRows = async () => (await postgres.rows(`SELECT count(*)::int FROM ${items.namespace}`))[0].count;
    for (const count of [300, 700]) {
      await expect.poll(countRows, { interval: 5, timeout: 120_000 }).toBeGreaterThan(count);
      await postgres.rows("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'tesela'");
    }
    expect((await running).stderr).toContain('Delivered 1,200 events');
    await expectInStep();
  });

  test('shows a trigger every earlier row', async () => {
    const { items, documents, catchUp } = await backlog(
      (table) => `
        CREATE FUNCTION ${table}_count() RETURNS trigger LANGUAGE plpgsql AS
          $$BEGIN NEW.doc = jsonb_build_object('before', (SELECT count(*) FROM ${table})); RETURN NEW; END$$;
        CREATE TRIGGER counting BEFORE INSERT ON ${table} FOR EACH ROW EXECUTE FUNCTION ${table}_count()`,
    );
    await items.insertMany(documents);
    await catchUp();
    const inOrder = `SELECT count(*)::int FROM ${items.namespace} WHERE (doc -> 'before')::int = id::int + 1`;
    expect(await postgres.rows(inOrder)).toEqual([{ count: 1200 }]);
  });
});
