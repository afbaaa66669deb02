import { Long } from 'bson';
import type { Random } from '../../src/cli/verify/random.js';
import { anyPath, filter } from '../differential/generate/filters.js';
import { aggregation, sort, streamPipeline } from '../differential/generate/pipelines.js';
import { update } from '../differential/generate/updates.js';
import {
  direction,
  document,
  maybe,
  objectOf,
  scalar,
  several,
  string,
  weighted,
} from '../differential/generate/values.js';

// Commands that are valid, or would be in another state of the database. Few names are used, so that they collide.

export const DATABASE = 'fuzz';

const LOCALES = [
  ...['en', 'da', 'mt', 'fr_CA', 'th', 'vi', 'ja', 'zh', 'tr', 'cs', 'en_US_POSIX', 'simple', 'xx'],
  ...['de@collation=phonebook', 'ko@collation=searchjl', 'zh@collation=big5han'],
];
const IDS = [0, 1, 2, 3, 4, 5, 'a', 'A', 'á', 'aa', 'å', 'あ', 'ア', '01', '1', { k: 'a' }, { k: 'A' }];
const PLACES = [
  [1, 2],
  [200, 0],
  { type: 'Point', coordinates: [12.5, 55.7] },
  { type: 'LineString', coordinates: [0, 1].map((at) => [at, at]) },
  { type: 'Polygon', coordinates: [[0, 1, 0].map((at) => [at, at])] },
];

const collection = (random: Random) => random.pick(['events', 'events', 'other', 'other', 'third', 'view']);
const indexName = (random: Random) => random.pick(['i', 'j', 'k', 'l']);
const flag = (random: Random) => random.chance(0.5);

/** Each of the options with the same small chance. */
const some = (random: Random, probability, makers) =>
  Object.fromEntries(
    Object.entries(makers).flatMap(([name, make]) => (random.chance(probability) ? [[name, make(random)]] : [])),
  );

const collation = (random: Random) => ({
  locale: random.pick(LOCALES),
  ...maybe(random, { strength: random.between(1, 5) }, 0.7),
  ...some(random, 0.12, {
    caseLevel: flag,
    caseFirst: () => random.pick(['upper', 'lower', 'off']),
    numericOrdering: flag,
    alternate: () => random.pick(['shifted', 'non-ignorable']),
    maxVariable: () => random.pick(['punct', 'space']),
    normalization: flag,
    backwards: flag,
  }),
});

const schema = (random: Random, depth = 2) =>
  some(random, 0.2, {
    bsonType: () => random.pick(['object', 'string', 'number', ['array', 'null']]),
    required: () => [random.pick(['a', 'n', 's', 'a.b'])],
    minimum: scalar,
    pattern: () => random.pick(['^a', '(a+)+$', '[']),
    enum: () => several(random, 1, 3, () => scalar(random)),
    ...(depth > 0 && {
      properties: () => objectOf(random, 1, 2, () => [random.pick(['a', 'n', 's', 'rows']), schema(random, depth - 1)]),
      not: () => schema(random, depth - 1),
    }),
  });

const validation = {
  validator: (random: Random) => (random.chance(0.6) ? filter(random) : { $jsonSchema: schema(random) }),
  validationLevel: (random: Random) => random.pick(['off', 'strict', 'moderate']),
  validationAction: (random: Random) => random.pick(['error', 'warn']),
  changeStreamPreAndPostImages: (random: Random) => ({ enabled: flag(random) }),
};

const view = (random: Random) => ({ viewOn: collection(random), pipeline: aggregation(random) });

const creation = (random: Random) =>
  weighted(
    random,
    [6, () => ({ create: collection(random), ...some(random, 0.25, validation) })],
    [1, () => ({ create: collection(random), capped: true, size: random.pick([1, 2000]), max: random.between(0, 5) })],
    [
      1,
      () => ({
        create: collection(random),
        clusteredIndex: { key: { _id: 1 }, unique: true, name: indexName(random) },
      }),
    ],
    [2, () => ({ create: random.chance(0.8) ? 'view' : collection(random), ...view(random) })],
  );

const keyPattern = (random: Random) =>
  weighted(
    random,
    [10, () => objectOf(random, 1, 2, () => [anyPath(random), direction(random)])],
    [1, () => ({ [random.pick(['$**', 'a.$**', '_id'])]: 1 })],
    [1, () => ({ [anyPath(random)]: 'hashed' })],
    [1, () => ({ ...maybe(random, { i: 1 }, 0.2), [random.pick(['s', 'a', '$**'])]: 'text' })],
    [1, () => ({ [random.pick(['place', 'nums'])]: random.pick(['2d', '2dsphere']), ...maybe(random, { s: 1 }, 0.2) })],
  );

const partialFilter = (random: Random) =>
  random.chance(0.7)
    ? { [anyPath(random)]: { [random.pick(['$eq', '$gt', '$lte'])]: scalar(random) } }
    : filter(random, anyPath, 1);

const index = (random: Random) => ({
  key: keyPattern(random),
  name: indexName(random),
  ...some(random, 0.25, { unique: () => true, collation, partialFilterExpression: partialFilter }),
  ...some(random, 0.08, {
    sparse: flag,
    hidden: flag,
    prepareUnique: flag,
    expireAfterSeconds: () => random.pick([0, 1e9]),
  }),
});

const modification = (random: Random) =>
  weighted(
    random,
    [3, () => some(random, 0.4, validation)],
    [1, () => view(random)],
    [1, () => ({ cappedSize: random.pick([1, 4000]), cappedMax: random.between(0, 3) })],
    [
      3,
      () => {
        const option = random.pick(['hidden', 'prepareUnique', 'unique', 'forceNonUnique', 'expireAfterSeconds']);
        return { index: { name: indexName(random), [option]: option === 'expireAfterSeconds' ? 5 : true } };
      },
    ],
  );

const namespace = (random: Random) => `${DATABASE}.${collection(random)}`;
const create = (random: Random) => ({ ...creation(random), ...some(random, 0.5, { collation }) });
const createIndexes = (random: Random) => ({
  createIndexes: collection(random),
  indexes: several(random, 1, 2, () => index(random)),
});

const schemaChange = (random: Random) =>
  weighted(
    random,
    [8, () => create(random)],
    [10, () => createIndexes(random)],
    [5, () => ({ collMod: collection(random), ...modification(random) })],
    [2, () => ({ dropIndexes: collection(random), index: random.chance(0.8) ? indexName(random) : '*' })],
    [5, () => ({ drop: collection(random) })],
    [0.2, () => ({ dropDatabase: 1 })],
    [0.5, () => ({ setClusterParameter: { teselaImages: { enabled: flag(random) } }, $db: 'admin' })],
    [1, () => ({ renameCollection: namespace(random), to: namespace(random), dropTarget: flag(random), $db: 'admin' })],
    [1, () => ({ split: namespace(random), middle: { _id: random.pick(IDS) }, $db: 'admin' })],
  );

const newDocument = (random: Random) => ({
  ...document(random, random.pick(IDS)),
  ...maybe(random, { place: random.pick(PLACES) }, 0.3),
});

const updateStatement = (random: Random) => ({
  ...update(random, random.pick(IDS)),
  ...maybe(random, { q: random.chance(0.5) ? {} : filter(random), multi: true }, 0.25),
  ...some(random, 0.1, { collation }),
});

const bulkOperation = (random: Random) => {
  const { q, u, ...options } = updateStatement(random);
  const at = random.between(0, 1);
  return weighted(
    random,
    [3, () => ({ insert: at, document: newDocument(random) })],
    [3, () => ({ update: at, filter: q, updateMods: u, ...options })],
    [1, () => ({ delete: at, filter: q })],
  );
};

function write(random: Random) {
  const [name, ordered] = [collection(random), flag(random)];
  const many = (make) => several(random, 1, 4, () => make(random));
  const nsInfo = [`${DATABASE}.${name}`, namespace(random)].map((ns) => ({ ns }));
  return weighted(
    random,
    [8, () => ({ insert: name, documents: many(newDocument), ordered, bypassDocumentValidation: flag(random) })],
    [6, () => ({ update: name, updates: many(updateStatement), ordered })],
    [1, () => ({ delete: name, deletes: [{ q: filter(random), limit: random.between(0, 1) }] })],
    [1, () => ({ findAndModify: name, query: filter(random), sort: sort(random), update: update(random, 0).u })],
    [2, () => ({ bulkWrite: 1, ops: many(bulkOperation), nsInfo, ordered, $db: 'admin' })],
  );
}

const search = (random: Random) =>
  weighted(
    random,
    [8, () => filter(random)],
    [1, () => ({ $text: { $search: string(random) } })],
    [1, () => ({ place: { [random.pick(['$near', '$geoIntersects'])]: { $geometry: random.pick(PLACES) } } })],
  );

function query(random: Random) {
  const output = random.pick([[], [], [{ $out: collection(random) }], [{ $merge: { into: collection(random) } }]]);
  const command = random.chance(0.5)
    ? { find: collection(random), filter: search(random), ...some(random, 0.3, { sort, hint: indexName }) }
    : {
        aggregate: collection(random),
        pipeline: [...(flag(random) ? aggregation(random) : []), ...output],
        cursor: {},
      };
  return { ...command, ...some(random, 0.3, { collation }) };
}

function stream(random: Random) {
  const $changeStream = some(random, 0.4, {
    fullDocument: () => random.pick(['updateLookup', 'whenAvailable', 'required']),
    fullDocumentBeforeChange: () => random.pick(['whenAvailable', 'required']),
    showExpandedEvents: flag,
  });
  const $tesela = some(random, 0.3, {
    snapshot: flag,
    live: filter,
    eventIds: flag,
    consumer: indexName,
    partition: () => ({ index: 0, of: 2 }),
  });
  const pipeline = [{ $changeStream }, ...(random.chance(0.4) ? [{ $tesela }] : []), ...streamPipeline(random)];
  const aggregate = random.chance(0.7) ? collection(random) : 1;
  return { aggregate, pipeline, cursor: {}, ...some(random, 0.3, { collation }) };
}

function transaction(random: Random, lsid) {
  const statement = () => random.pick([write, write, write, create, createIndexes])(random);
  const ending = { [random.chance(0.9) ? 'commitTransaction' : 'abortTransaction']: 1, $db: 'admin' };
  return [...several(random, 1, 3, statement), ending].map((command, at) => ({
    ...command,
    ...{ lsid, txnNumber: Long.ONE, autocommit: false },
    ...(at === 0 && { startTransaction: true }),
  }));
}

/** What one client sends, in order. */
export const conversation = (random: Random, lsid) =>
  weighted(
    random,
    [5, () => [schemaChange(random)]],
    [6, () => [{ ...write(random), ...maybe(random, { lsid, txnNumber: Long.ONE }, 0.3) }]],
    [2, () => [query(random)]],
    [1, () => [stream(random)]],
    [1, () => transaction(random, lsid)],
  );
