import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { BSON, type Db, Double, Long } from 'mongodb';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { TestNode } from '../support/node.js';
import { eventsIn, keysOf, User } from './run.js';

let node: TestNode;
let shop: Db;

beforeAll(async () => {
  node = await TestNode.start();
  shop = (await node.connect()).db('shop');
});
afterAll(() => node.dispose());

const ALL = ['--from-oldest', '--until', 'now'];
const withImages = (name) => shop.createCollection(name, { changeStreamPreAndPostImages: { enabled: true } });
const summaryOf = (events) => events.map((event) => `${event.operationType} ${event.documentKey?._id ?? ''}`.trim());

describe('in a pipe', () => {
  test('a line loses no type, digit or field order', async () => {
    const watch = await new User(node.uri).watch('shop.types', '--limit', '1');
    const document = new Map<string, unknown>([
      ['_id', Long.fromString('9007199254740993')],
      ['2', new Double(2)],
      ['1', 'a\x1b[2J'],
    ]);
    await shop.command({ insert: 'types', documents: [document] });

    const { code, stdout } = await watch.ended;
    expect(code).toBe(0);
    expect(stdout).toContain(
      '"fullDocument":{"_id":{"$numberLong":"9007199254740993"},"2":{"$numberDouble":"2.0"},"1":"a\\u001b[2J"}',
    );
    expect(BSON.EJSON.parse(stdout).clusterTime).toBeInstanceOf(BSON.Timestamp);
  });

  test('a collection, a database and the cluster each show their own changes', async () => {
    const user = new User(node.uri);
    const watches = await Promise.all([['north.a'], ['north'], []].map((scope) => user.watch(...scope)));
    for (const [database, collection] of [
      ['south', 'a'],
      ['north', 'b'],
      ['north', 'a'],
    ]) {
      await shop.client
        .db(database)
        .collection(collection)
        .insertOne({ _id: `${database}.${collection}` });
    }

    expect(keysOf(await watches[0].prints(1))).toEqual(['north.a']);
    expect(keysOf(await watches[1].prints(2))).toEqual(['north.b', 'north.a']);
    expect(keysOf(await watches[2].prints(3))).toEqual(['south.a', 'north.b', 'north.a']);
  });

  test('a long replay is whole and in order, and ends quietly under head', async () => {
    const user = new User(node.uri);
    const keys = Array.from({ length: 10_000 }, (_, key) => key);
    await shop.collection('long').insertMany(keys.map((_id) => ({ _id })));

    expect(keysOf(await user.events('shop.long', ...ALL))).toEqual(keys);
    const { code, stdout, stderr } = await user.shell('tesela watch shop.long --from-oldest | head -1').ended;
    expect([code, keysOf(eventsIn(stdout))]).toEqual([0, [0]]);
    expect(stderr).toMatch(/^Watching .*\n$/);
  });

  test('an event over 16 MiB is one line, whose token resumes after it', async () => {
    const user = new User(node.uri);
    const large = await withImages('large');
    const [before, after] = ['a', 'b'].map((letter) => letter.repeat(9 * 2 ** 20));
    await large.insertOne({ _id: 1, text: before });
    await large.replaceOne({ _id: 1 }, { text: after });
    await large.insertOne({ _id: 2 });

    const [event] = await user.events('shop.large', '--from-oldest', '--op', 'replace', '--before', '--limit', '1');
    expect(event.splitEvent).toBeUndefined();
    expect([event.fullDocumentBeforeChange.text === before, event.fullDocument.text === after]).toEqual([true, true]);
    expect(
      keysOf(await user.events('shop.large', '--before', '--resume-after', event._id._data, '--limit', '1')),
    ).toEqual([2]);
  });

  test("someone who types mongosh's db.pedidos is pointed to test.pedidos", async () => {
    await shop.client.db('test').collection('pedidos').insertOne({});
    const watch = await new User(node.uri).watch('db.pedidos');
    await watch.says(/db\.pedidos does not exist yet.*\nDid you mean test\.pedidos\?\n.*mongosh/);

    await shop.client.db('db').collection('pedidos').insertOne({ _id: 1 });
    expect(keysOf(await watch.prints(1))).toEqual([1]);
  });
});

describe('choosing events', () => {
  async function makeChanges(orders) {
    await orders.insertMany([
      { _id: 1, status: 'new' },
      { _id: 2, status: 'new' },
    ]);
    await orders.updateOne({ _id: 1 }, { $set: { status: 'paid' } });
    await orders.updateOne({ _id: 1 }, { $set: { note: 'gift' } });
    await orders.updateOne({ _id: 2 }, { $set: { note: 'late' } });
  }

  test('--match on a field of the document sees updates and deletes', async () => {
    const user = new User(node.uri);
    const orders = await withImages('matched');
    await makeChanges(orders);
    await orders.deleteMany({});

    const filters = ['{status: "paid"}', '{"fullDocument.status": "paid"}', '{$expr: {$eq: ["$status", "paid"]}}'];
    for (const events of await Promise.all(
      filters.map((filter) => user.events('shop.matched', ...ALL, '--match', filter)),
    )) {
      expect(summaryOf(events)).toEqual(['update 1', 'update 1', 'delete 1']);
    }
  });

  test('without images, --match refuses, unless it is told to look updates up', async () => {
    const user = new User(node.uri);
    await makeChanges(shop.collection('plain'));
    await shop.collection('plain').deleteOne({ _id: 2 });

    const refused = await user.run('watch', 'shop.plain', ...ALL, '--match', '{status: "paid"}');
    expect(refused).toEqual({ code: 2, stdout: '', stderr: expect.stringContaining('config set images on') });
    const byField = await user.shell(/miss deletes, run `(.*)`/.exec(refused.stderr)[1]).ended;
    expect(summaryOf(eventsIn(byField.stdout))).toEqual(['update 1', 'update 1']);
    expect(byField.stderr).toMatch(/misses any delete.*\n.*changeStreamPreAndPostImages/);

    const byKey = await user.run('watch', 'shop.plain', ...ALL, '--match', '{_id: 2}');
    expect(summaryOf(eventsIn(byKey.stdout))).toEqual(['insert 2', 'update 2', 'delete 2']);
    expect(byKey.stderr).not.toContain('Warning');
  });

  test('--match fails on an image that was never kept, rather than miss its event', async () => {
    await makeChanges(shop.collection('late'));
    await shop.command({ collMod: 'late', changeStreamPreAndPostImages: { enabled: true } });
    const { code, stderr } = await new User(node.uri).run('watch', 'shop.late', ...ALL, '--match', '{status: "paid"}');
    expect([code, stderr]).toEqual([1, expect.stringContaining('--full-document updateLookup')]);
  });

  test('--op, --pipeline, --full-document, --before and --expanded shape the events', async () => {
    const user = new User(node.uri);
    await makeChanges(await withImages('shaped'));
    const watch = (...flags) => user.events('shop.shaped', '--from-oldest', '--limit', '1', ...flags);
    writeFileSync(join(user.home, 'stages.js'), '\ufeff// keys only\r\n[{$project: {key: "$documentKey._id"}},]\r\n');

    const [[lookedUp], [exact], [projected], [created], [implied]] = await Promise.all([
      watch('--op', 'Update, delete', '--full-document', '--before'),
      watch('--op', 'update', '--full-document', 'required'),
      watch('--pipeline', 'stages.js'),
      watch('--expanded'),
      watch('--op', 'create'),
    ]);
    expect(lookedUp.fullDocument).toEqual({ _id: 1, status: 'paid', note: 'gift' });
    expect(lookedUp.fullDocumentBeforeChange).toEqual({ _id: 1, status: 'new' });
    expect(exact.fullDocument).toEqual({ _id: 1, status: 'paid' });
    expect(projected).toEqual({ _id: expect.anything(), key: 1 });
    expect(summaryOf([created, implied])).toEqual(['create', 'create']);
  });

  test('--since and --until take durations, times within a second, cluster times and tokens', async () => {
    const user = new User(node.uri);
    const times = [];
    for (const _id of [1, 2, 3]) {
      await shop.collection('timed').insertOne({ _id });
      await sleep(5);
      times.push(new Date().toISOString());
      await sleep(5);
    }
    const keys = async (...flags) => keysOf(await user.events('shop.timed', ...flags));
    const events = await user.events('shop.timed', '--since', '10m', '--until', 'now');
    const second = JSON.stringify(events[1].clusterTime);

    expect(keysOf(events)).toEqual([1, 2, 3]);
    expect(await keys('--since', times[0], '--until', times[1])).toEqual([2]);
    expect(await keys('--since', second, '--until', second)).toEqual([2]);
    expect(await keys('--from-oldest', '--until', events[1]._id._data)).toEqual([1, 2]);
    expect(await keys('--resume-after', '--until', 'now')).toEqual([3]);
  });

  test.each([
    [['--since', '10'], /--since: "10" has no unit/],
    [['--until', '5m'], /before the watch starts/],
    [['--op', 'upsert'], /"upsert" is not one of insert/],
    [['--match', '{a: }'], /--match: Expected a value.*column 5/],
    [['--match', '{a: {$bigger: 1}}'], /\$bigger/],
    [['--pipeline', '{$sort: {a: 1}}'], /\$sort/],
    [['--resume-after', '826B37819D000000022B0429296E1404'], /Bad resume token/],
    [['--pipeline', '[{"": {}}]'], /single quotes/],
    [['--resume-after', ''], /neither a resume token nor a file/],
    [['--resume-after', '--since', '1m'], /--since cannot also be provided/],
    [['--snapshot', '--since', '1m'], /cannot also be provided/],
  ])('%j is bad usage, reported on stderr', async (flags, message) => {
    const result = await new User(node.uri).run('watch', 'shop.orders', '--json', ...flags);
    expect(result).toEqual({ code: 2, stdout: '', stderr: expect.stringMatching(message) });
  });
});

describe('on a terminal', () => {
  test("an update is a diff, and users' text stays text", async () => {
    const orders = await withImages('seen');
    await orders.insertOne({ _id: 1, status: 'new', items: [1, 2], 'gone\x1b[2J': '\x1b]0;title\x07\x9b2J' });
    await orders.updateOne({ _id: 1 }, { $set: { status: 'paid', 'items.1': 3 }, $unset: { 'gone\x1b[2J': 1 } });
    const user = new User(node.uri);
    user.env.NO_COLOR = '1';

    const { code, stdout } = await user.inTerminal('watch', 'shop.seen', '--from-oldest', '--limit', '2').ended;
    const screen = stdout.replaceAll('\r', '');
    expect(code).toBe(0);
    expect(screen).toMatch(/● watching shop\.seen/);
    expect(screen).toContain('update   shop.seen  _id: 1\n');
    expect(screen).toContain('  - status: "new"\n  + status: "paid"\n');
    expect(screen).toContain('  - items.1: 2\n  + items.1: 3\n');
    expect(screen).toContain('  - gone\\u001b[2J: "\\u001b]0;title\\u0007\\u009b2J"\n');
    for (const sequence of ['\x1b[2J', '\x1b]', '\x9b', '\x1b[32m']) expect(screen).not.toContain(sequence);
  });

  test('--json still gives lines', async () => {
    await shop.collection('lines').insertOne({ _id: 1 });
    const run = new User(node.uri).inTerminal('watch', 'shop.lines', '--from-oldest', '--limit', '1', '--json');
    expect((await run.ended).stdout).toMatch(/\n\{"_id":\{"_data":.*\}\r\n$/);
  });
});
