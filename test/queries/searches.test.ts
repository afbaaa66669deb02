import { beforeAll, describe, expect, test } from 'vitest';
import { begin, crashAndRestart, failureOf, ownNode, sharedNode, times, watchNow } from '../node/harness.js';
import { box, idsIn, loadPlaces, nearOf, point, searchFor, workOf } from '../support/searches.js';

const shared = sharedNode();
const score = { $meta: 'textScore' };

async function indexed(documents, ...keys) {
  const collection = shared.db.collection('c');
  await collection.createIndexes(keys.map((key) => ({ key })));
  if (documents.length > 0) await collection.insertMany(documents.map((document, _id) => ({ _id, ...document })));
  return collection;
}

describe('a search reads only what it needs', () => {
  let places;
  beforeAll(async () => {
    places = shared.client.db('atlas').collection('places');
    await loadPlaces(places, 10_000);
  });

  // A row is a query, how many documents it returns, and the most keys and documents that it may read.
  test.for([
    ['a rare word', { filter: searchFor('lot77') }, 1, 1],
    ['the best of a common word', { filter: searchFor('tiles'), sort: { score }, limit: 5 }, 5, 16],
    ['the best of a common and a rare word', { filter: searchFor('tiles lot77'), sort: { score }, limit: 5 }, 5, 50],
    ['the nearest ten', { filter: { at: nearOf(0.503, 40.507) }, limit: 10 }, 10, 150],
    ['the nearest ten from far away', { filter: { at: nearOf(120, -30) }, limit: 10 }, 10, 150],
    [
      'the nearest ten beyond a distance',
      { filter: { at: nearOf(0, 40, { $minDistance: 130_000 }) }, limit: 10 },
      10,
      300,
    ],
    ['the nearest ten on a plane', { filter: { pair: { $near: [0.503, 40.507] } }, limit: 10 }, 10, 150],
    ['a small polygon', { filter: { at: { $geoWithin: { $geometry: box(0.205, 40.205, 0.255, 40.255) } } } }, 25, 150],
    [
      'a small box',
      {
        filter: {
          pair: {
            $geoWithin: {
              $box: [
                [0.205, 40.205],
                [0.255, 40.255],
              ],
            },
          },
        },
      },
      25,
      150,
    ],
  ])('%s', async ([, query, returned, readMax]) => {
    const { nReturned, totalKeysExamined, totalDocsExamined } = await workOf(places, query);

    expect(nReturned).toBe(returned);
    expect(Math.max(totalKeysExamined, totalDocsExamined)).toBeLessThanOrEqual(readMax);
  });

  test('a cursor gives every point once, in order of distance', async () => {
    const found = await places
      .aggregate([{ $geoNear: { near: point(0.3, 40.6), key: 'at', distanceField: 'm' } }])
      .toArray();
    const distances = found.map(({ m }) => m);

    expect(new Set(found.map(({ _id }) => _id)).size).toBe(10_000);
    expect(distances).toEqual(distances.toSorted((a, b) => a - b));
  });
});

test('updates, deletes and findAndModify search too', async () => {
  const c = await indexed(
    [
      { s: 'red tiles and grout', at: point(3, 0), tags: ['a', 'b'] },
      { s: 'tiles', at: point(1, 0) },
      { s: 'grout', at: point(2, 0) },
    ],
    { s: 'text' },
    { at: '2dsphere' },
  );
  const best = { sort: { score }, projection: { _id: 1, score } };

  expect(await c.findOneAndUpdate(searchFor('tile'), { $set: { s: 'slate' } }, best)).toEqual({ _id: 1, score: 1 });
  await c.updateMany({ ...searchFor('tile'), tags: 'b' }, { $set: { 'tags.$': 'c' } });
  await c.deleteOne({ at: nearOf(2.1, 0) });

  expect(await c.find({}, { projection: { at: 0 } }).toArray()).toEqual([
    { _id: 0, s: 'red tiles and grout', tags: ['a', 'c'] },
    { _id: 1, s: 'slate' },
  ]);
  expect(await c.countDocuments(searchFor('grout slate'))).toBe(2);
});

test('changing only the language of a document indexes it again', async () => {
  const c = await indexed([{ s: 'chevaux' }], { s: 'text' });
  await c.updateOne({}, { $set: { language: 'french' } });

  expect(await idsIn(c.find({ $text: { $search: 'cheval', $language: 'fr' } }))).toEqual([0]);
});

test('a transaction searches its own writes, and nobody else does', async () => {
  const c = await indexed(
    times(40, (at) => ({ s: 'old tiles', at: point(1 + at, 0) })),
    { s: 'text' },
    { at: '2dsphere' },
  );
  const session = begin(shared.client);
  await c.insertOne({ _id: 50, s: 'tiles', at: box(-30, -30, 0.5, 30) }, { session });
  await c.updateOne({ _id: 39 }, { $set: { s: 'slate', at: point(1.5, 0) } }, { session });
  await c.deleteOne({ _id: 0 }, { session });
  await c.updateOne({ _id: 1 }, { $inc: { views: 1 } }, { session });
  const answers = async (options) => [
    await idsIn(c.find({ at: nearOf(0, 0) }, { ...options, limit: 3 })),
    await idsIn(c.find(searchFor('tiles slate'), { ...options, sort: { score, _id: 1 }, limit: 3 })),
  ];

  expect(await answers({})).toEqual([
    [0, 1, 2],
    [0, 1, 2],
  ]);
  expect(await answers({ session })).toEqual([
    [50, 39, 1],
    [39, 50, 1],
  ]);
});

test('scores and distances survive every stage, and show only where they are asked for', async () => {
  const c = await indexed([{ s: 'tiles', n: [1, 2], at: point(0, 0) }], { s: 'text' }, { at: '2dsphere' });
  const [stored] = await c.find().toArray();
  const after = (...stages) => c.aggregate([{ $match: searchFor('tile') }, ...stages]).toArray();
  const nearby = [{ $geoNear: { near: '$$here', distanceField: 'm' } }, { $project: { m: 1 } }];

  expect(await c.find(searchFor('tile')).sort({ score }).toArray()).toEqual([stored]);
  expect(await after({ $sort: { score } }, { $facet: { all: [{ $limit: 1 }] } })).toEqual([{ all: [stored] }]);
  expect(await after({ $group: { _id: score, all: { $push: '$$ROOT' } } })).toEqual([{ _id: 1, all: [stored] }]);
  expect(await after({ $unwind: '$n' }, { $replaceWith: { n: '$n' } }, { $set: { score } })).toEqual([
    { n: 1, score: 1 },
    { n: 2, score: 1 },
  ]);
  expect(
    await after(
      { $lookup: { from: 'c', let: { here: '$at' }, pipeline: nearby, as: 'near' } },
      { $project: { near: 1, score } },
    ),
  ).toEqual([{ _id: 0, near: [{ _id: 0, m: 0 }], score: 1 }]);
});

const polygon = (...corners) => ({ type: 'Polygon', coordinates: [[...corners, corners[0]]] });

/** Its long edges all pass close to one point, so that nearly every pair of them has to be compared. */
const star = (count) =>
  polygon(
    ...times(count, (at) => {
      const [angle, radius] = [(2 * Math.PI * at) / count, at % 2 ? 10 : 0.01];
      return [radius * Math.cos(angle), radius * Math.sin(angle)];
    }),
  );

test.for([
  ['a latitude beyond the pole', { at: '2dsphere' }, () => ({ at: point(0, 95) }), 16755],
  ['edges that cross', { at: '2dsphere' }, () => ({ at: polygon([0, 0], [1, 1], [1, 0], [0, 1]) }), 16755],
  ['a shape too intricate to check', { at: '2dsphere' }, () => ({ at: star(10_000) }), 16755],
  ['a pair out of bounds', { at: '2d' }, () => ({ at: [181, 0] }), 13027],
  ['an unknown language', { s: 'text' }, () => ({ language: 'klingon' }), 17262],
  ['an array beside the text', { shop: 1, s: 'text' }, () => ({ shop: [1], s: 'a' }), 201],
  ['too many different words', { s: 'text' }, () => ({ s: times(100_001, String).join(' ') }), 16732],
])('a document with %s is refused, and fails a build', async ([, key, make, code]) => {
  const [c, other] = [await indexed([{}], key), shared.db.collection('other')];
  const document = make();
  await other.insertOne({ ...document });

  expect((await failureOf(c.updateOne({}, { $set: document }))).code).toBe(code);
  expect((await failureOf(other.createIndex(key))).code).toBe(code);
  expect(await other.indexes()).toHaveLength(1);
  expect(await c.find().toArray()).toEqual([{ _id: 0 }]);
});

test('a word as long as a document is indexed and found', async () => {
  const word = 'ée'.repeat(5000);
  const c = await indexed([{ s: 'é'.repeat(7_000_000) }, { s: word }, { s: `${word}x` }], { s: 'text' });

  expect(await idsIn(c.find(searchFor(word)))).toEqual([1]);
});

test('a validator and a stream take areas, and refuse searches', async () => {
  const inside = { $geoWithin: { $geometry: box(0, 0, 2, 2) } };
  const c = await shared.db.createCollection('c', {
    validator: {
      at: {
        $geoWithin: {
          $box: [
            [0, 0],
            [9, 9],
          ],
        },
      },
    },
  });
  const stream = await watchNow(c, [{ $match: { 'fullDocument.at': inside } }]);
  await c.insertMany([
    { _id: 0, at: point(5, 5) },
    { _id: 1, at: point(1, 1) },
  ]);

  expect((await stream.next()).documentKey).toEqual({ _id: 1 });
  expect((await failureOf(c.insertOne({ at: point(10, 0) }))).code).toBe(121);
  expect((await failureOf(c.watch([{ $match: searchFor('a') }]).tryNext())).code).toBe(2);
  expect((await failureOf(shared.db.createCollection('d', { validator: { at: nearOf(0, 0) } }))).code).toBe(5626500);
});

test('the indexes are whole after a crash', async () => {
  const node = await ownNode().start();
  await loadPlaces((await node.connect()).db('atlas').collection('places'), 100);
  await crashAndRestart(node);
  const places = (await node.connect()).db('atlas').collection('places');

  expect(await idsIn(places.find(searchFor('lot7')))).toEqual([7]);
  expect(await idsIn(places.find({ at: nearOf(0.071, 40) }).limit(2))).toEqual([7, 8]);
});
