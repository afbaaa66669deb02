import { BSON } from 'mongodb';
import { expect, test } from 'vitest';
import { mark, ownNode, replay, seededRandom, times } from '../node/harness.js';
import { inTransaction } from './support.js';

// A stream skips namespaces by their labels, tests events where they are stored, and is handed its events while it
// waits. None of that may change what it gives. The reference is the same stages run by `aggregate` over a collection
// of the events that a stream without stages gave.

const COLLECTIONS = ['orders', 'Orders_old', 'visits'];
const OPTIONS = [
  {},
  { fullDocument: 'whenAvailable', fullDocumentBeforeChange: 'whenAvailable' },
  { showExpandedEvents: true },
];

function generatorsFor(seed) {
  const random = seededRandom(seed);
  const pick = (values) => values[random(values.length)];
  const scalar = () => pick([0, 1, 2, 1.5, 'a', 'b', null, true]);
  const value = () => pick([scalar, scalar, () => [scalar(), scalar()], () => ({ x: scalar() }), () => [{ x: 1 }]])();
  // Some are longer than a stored filter tests, and together they fill pages that are read ahead.
  const document = () => ({
    ...Object.fromEntries(['a', 'b'].filter(() => random(5)).map((name) => [name, value()])),
    padding: 'p'.repeat(random(30) ? pick([0, 10, 300]) : 40_000),
  });
  const condition = () =>
    pick([scalar(), { $gt: 0 }, { $ne: scalar() }, { $in: [scalar(), scalar()] }, { $exists: false }, { $size: 2 }]);
  const clause = (prefix) => {
    const inner = pick(['a', 'b', 'a.x', 'a.0']);
    const [path, operand] = pick([
      [`fullDocument.${inner}`, condition()],
      [`fullDocument.${inner}`, condition()],
      [`${pick(['updateDescription.updatedFields', 'fullDocumentBeforeChange'])}.${inner}`, condition()],
      ['fullDocument', { $exists: random(2) === 0 }],
      ['documentKey._id', pick([random(40), { $lt: random(40) }])],
      ['operationType', pick(['insert', { $in: ['update', 'delete'] }, { $ne: 'insert' }])],
      ['ns.coll', pick([pick(COLLECTIONS), /^orders/i])],
    ]);
    return { [prefix + path]: operand };
  };
  const filter = (prefix = '') =>
    pick([
      () => clause(prefix),
      () => ({ ...clause(prefix), ...clause(prefix) }),
      () => ({ [pick(['$or', '$and', '$nor'])]: [clause(prefix), clause(prefix)] }),
    ])();
  const namespace = { $concat: ['$ns.db', '.', '$ns.coll'] };
  const pattern = () => pick([/^shop\.orders$/, /shop.orders/i, /visits|_old/, { $not: /orders/ }]);
  const paths = ['operationType', 'documentKey', 'fullDocument.a.x', 'fullDocument.b', 'ns.coll'];
  const projection = (flag) => Object.fromEntries([pick(paths), pick(paths)].map((path) => [path, flag]));
  const pipeline = () =>
    pick([
      () => [{ $match: filter() }],
      () => [{ $match: filter() }, { $project: projection(random(2)) }],
      () => [{ $project: projection(random(2)) }, { $match: filter() }],
      () => [{ $addFields: { namespace } }, { $match: { namespace: pattern(), ...filter() } }],
      () => [
        { $replaceRoot: { newRoot: { namespace, event: '$$ROOT' } } },
        { $match: { [pick(['$and', '$or'])]: [{ namespace: pattern() }, filter('event.')] } },
        { $replaceRoot: { newRoot: '$event' } },
      ],
    ])();
  const write = (db, session) => {
    const [collection, key] = [db.collection(pick(COLLECTIONS)), { _id: random(40) }];
    return pick([
      () => collection.replaceOne(key, document(), { upsert: true, session }),
      () => collection.replaceOne(key, document(), { upsert: true, session }),
      () => collection.updateOne(key, { $set: { [pick(['a', 'b'])]: value() } }, { session }),
      () => collection.deleteOne(key, { session }),
    ])();
  };
  return { pick, pipeline, write };
}

test.each([Number(process.env.SEED ?? 1)])(
  'stages give what `aggregate` makes of the plain events, live and replayed (seed %i)',
  async (seed) => {
    const { pick, pipeline, write } = generatorsFor(seed * 7919);
    const node = ownNode();
    await node.start();
    let client = await node.connect();
    const shop = () => client.db('shop');
    for (const name of COLLECTIONS)
      await shop().createCollection(name, { changeStreamPreAndPostImages: { enabled: true } });
    const resumeAfter = await mark(client);
    const cases = times(40, () => ({ stages: pipeline(), options: pick(OPTIONS) }));

    const followers = cases.slice(0, 12).map(({ stages, options }) => {
      const stream = shop().watch(stages, { ...options, resumeAfter, batchSize: pick([1, 3, 100]) });
      const events = [];
      stream.on('change', (event) => events.push(event));
      return { stream, events };
    });
    for (let round = 0; round < 15; round++) {
      await Promise.all(times(8, () => write(shop())));
      await inTransaction(client, async (session) => {
        for (let step = 0; step < 4; step++) await write(shop(), session);
      });
    }

    const reference = client.db('reference');
    for (const [at, options] of OPTIONS.entries()) {
      await reference.collection(`${at}`).insertMany(await replay(client, shop(), { ...options, resumeAfter }));
    }
    const expected = [];
    for (const { stages, options } of cases) {
      const events = reference.collection(`${OPTIONS.indexOf(options)}`);
      expected.push(await events.aggregate([{ $sort: { _id: 1 } }, ...stages]).toArray());
    }
    expect(expected.filter(({ length }) => length > 0).length).toBeGreaterThan(20);
    const check = (events, at) => expect(events, BSON.EJSON.stringify(cases[at])).toEqual(expected[at]);

    for (const [at, { stream, events }] of followers.entries()) {
      await expect.poll(() => events.length, { timeout: 30_000 }).toBeGreaterThanOrEqual(expected[at].length);
      await stream.close();
      check(events, at);
    }
    // After a restart the events come from blocks on disk.
    await node.stop();
    await node.start();
    client = await node.connect();
    for (const [at, { stages, options }] of cases.entries()) {
      check(await replay(client, shop(), { ...options, resumeAfter }, stages), at);
    }
  },
);
