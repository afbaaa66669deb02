import type { Random } from '../../src/cli/verify/random.js';
import { Doc } from '../../src/engine/base/bson/document.js';
import { toNumber } from '../../src/engine/base/bson/numbers.js';
import { answerTo, mapDocuments } from './answers.js';
import { Terrain } from './generate/geometry.js';
import { article, textIndex, textSearch } from './generate/text.js';
import { maybe, several, weighted } from './generate/values.js';

// A search needs its index on both servers. Answers hold `_id`s and a number `v`, which is a score or a distance.

const ARTICLES = 40;
const PLACES = 120;
const TEXT_CASES = 50;
const GEOMETRY_CASES = 60;
const METERS_PER_DEGREE = 111_319;
const WOUND = { type: 'name', properties: { name: 'urn:x-mongodb:crs:strictwinding:EPSG:4326' } };

/** Makes the collection afresh, and answers with the documents that its indexes refuse. */
async function load(db, name: string, indexes, documents) {
  await db.collection(name).drop();
  await db.command({ createIndexes: name, indexes: indexes.map((index, at) => ({ name: `index${at}`, ...index })) });
  const { writeErrors = [] } = await db.command({ insert: name, documents, ordered: false }, db.bsonOptions);
  return { documents: writeErrors.map(({ index, code }) => Doc.from({ _id: index, code })) };
}

/** Documents at the same distance come in no set order. */
function tiesById(found: Doc[]): Doc[] {
  const [distances, ids] = ['v', '_id'].map((name) => (doc: Doc) => toNumber(doc.get(name) ?? 0));
  const first = (doc: Doc) => found.findIndex((other) => Math.abs(distances(other) - distances(doc)) < 1e-9);
  return found.toSorted((a, b) => first(a) - first(b) || ids(a) - ids(b));
}

async function compare({ subject, reference }, kind: string, indexes, given, commands) {
  const [ours, theirs] = await Promise.all(
    [subject, reference].map(async (db) => {
      const answers = db && [await load(db, kind, indexes, given)];
      for (const command of db ? commands : []) {
        const answer = await answerTo(db, command);
        answers.push(command.pipeline?.[0].$geoNear ? mapDocuments(answer, tiesById) : answer);
      }
      return answers;
    }),
  );
  return [{ createIndexes: kind, indexes }, ...commands].map((command, at) => ({
    kind,
    command,
    given: [...indexes, ...given],
    ours: ours[at],
    theirs: theirs?.[at],
  }));
}

export function compareText(servers, random: Random) {
  const articles = Array.from({ length: ARTICLES }, (_, id) => article(random, id));
  const index = textIndex(random);
  const v = { $meta: 'textScore' };
  const commands = several(random, TEXT_CASES, TEXT_CASES, () => {
    const filter = { $text: textSearch(random, articles), ...maybe(random, { shop: 1 }, index.key.shop ? 0.95 : 0.2) };
    return weighted(
      random,
      [6, () => ({ find: 'text', filter, projection: { _id: 1, v }, sort: { _id: 1 } })],
      [
        2,
        () => ({
          find: 'text',
          filter,
          projection: { _id: 0, v, absent: 1 },
          sort: { v },
          limit: random.between(1, 5),
        }),
      ],
      [1, () => ({ find: 'text', filter: { $or: [filter, { _id: 3 }] }, projection: { _id: 1 }, sort: { _id: 1 } })],
      [
        1,
        () => ({
          aggregate: 'text',
          pipeline: [{ $match: filter }, { $group: { _id: 0, v: { $max: v } } }],
          cursor: {},
        }),
      ],
    );
  });
  return compare(servers, 'text', [index], articles, commands);
}

/** `at` has a 2dsphere index and `pair` a 2d one, and `loose` has none. */
export function compareGeometry(servers, random: Random) {
  const terrain = new Terrain(random.fork());
  const hasShapes = random.chance(0.7);
  const places = Array.from({ length: PLACES }, (_, _id) => ({
    _id,
    kind: random.between(0, 2),
    ...maybe(random, { at: hasShapes ? terrain.geometry() : random.pick([terrain.point(), terrain.position()]) }, 0.95),
    pair: hasShapes && random.chance(0.2) ? [terrain.position(), terrain.position()] : terrain.position(),
    loose: random.chance(0.8) ? terrain.geometry() : [terrain.point(), terrain.position()],
  }));
  const indexes = [
    { key: random.pick([{ at: '2dsphere' }, { kind: 1, at: '2dsphere' }, { at: '2dsphere', kind: -1 }]) },
    { key: { pair: '2d', ...maybe(random, { kind: 1 }) }, ...maybe(random, { min: -400, max: 200 }) },
  ];
  const commands = several(random, GEOMETRY_CASES, GEOMETRY_CASES, () => {
    const query = maybe(random, { kind: random.pick([1, { $in: [0, 2] }, { $gt: 0 }]) }, 0.4);
    // MongoDB needs a condition on each field that comes before the geospatial one.
    const needed = 'kind' in indexes[0].key ? { kind: { $gte: 0 } } : {};
    if (random.chance(0.3)) return geoNear(random, terrain, { ...needed, ...query });
    const filter = { ...query, [random.pick(['at', 'at', 'pair', 'loose'])]: areaOperator(random, terrain) };
    return { find: 'geometry', filter, projection: { _id: 1 }, sort: { _id: 1 } };
  });
  return compare(servers, 'geometry', indexes, places, commands);
}

const areaOperator = (random: Random, terrain: Terrain) =>
  weighted(
    random,
    [5, () => ({ $geoIntersects: { $geometry: terrain.geometry() } })],
    [4, () => ({ $geoWithin: { $geometry: terrain.area() } })],
    [1, () => ({ $geoWithin: { $geometry: { type: 'Polygon', coordinates: [terrain.ring()], crs: WOUND } } })],
    [2, () => ({ $geoWithin: { $centerSphere: [terrain.position(), (terrain.length() * Math.PI) / 90] } })],
    [1, () => ({ $geoWithin: { $box: [terrain.position(), terrain.position()] } })],
    [1, () => ({ $geoWithin: { $center: [terrain.position(), terrain.length()] } })],
    [1, () => ({ $geoWithin: { $polygon: terrain.ring() } })],
  );

function geoNear(random: Random, terrain: Terrain, query) {
  const [origin, perDegree] = random.pick([
    [{ key: 'at', near: terrain.point() }, METERS_PER_DEGREE],
    [{ key: 'at', near: terrain.position(), spherical: true }, Math.PI / 180],
    // MongoDB's 2d index loses the points that lie across a pole or the 180th meridian.
    ...(terrain.wraps ? [] : [[{ key: 'pair', near: terrain.position(), spherical: true }, Math.PI / 180]]),
    [{ key: 'pair', near: terrain.position() }, 1],
  ]);
  const $geoNear = {
    ...origin,
    query,
    distanceField: 'v',
    ...maybe(random, { maxDistance: perDegree * terrain.length() }),
    ...maybe(random, { minDistance: (perDegree * terrain.length()) / 2 }, 0.3),
  };
  const first = [{ $limit: random.between(1, 10) }, { $project: { _id: 0, v: 1 } }];
  return {
    aggregate: 'geometry',
    pipeline: [{ $geoNear }, ...(random.chance(0.5) ? first : [{ $project: { v: 1 } }])],
    cursor: {},
  };
}
