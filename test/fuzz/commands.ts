import { Binary, Long, Timestamp, UUID } from 'bson';

export const SAMPLE = { n: 1, s: 'text', tags: ['a', 'b'], at: new Date(0), nested: { list: [{ x: 1.5 }, { x: 2 }] } };

const lsid = { id: new UUID('1'.repeat(32)) };
const FILTER = {
  $or: [{ n: { $gte: 1, $in: [1, 2] } }, { s: { $regex: '^t', $options: 'i' } }],
  'nested.list': { $elemMatch: { x: { $type: 'double' } } },
};
const PIPELINE = [
  { $match: { $expr: { $gt: ['$n', 0] } } },
  { $unwind: { path: '$tags' } },
  { $lookup: { from: 'c', localField: 'n', foreignField: '_id', as: 'same' } },
  { $group: { _id: '$tags', total: { $sum: { $multiply: ['$n', 2] } }, day: { $max: { $dayOfWeek: '$at' } } } },
  { $sort: { total: -1 } },
  { $project: { label: { $concat: [{ $toString: '$_id' }, '!'] } } },
  { $limit: 5 },
];
const READER = { resource: { db: 'fuzz', collection: 'c' }, actions: ['find', 'changeStream'] };
const GREETING = { mechanism: 'SCRAM-SHA-256', payload: new Binary(Buffer.from('n,,n=fuzzer,r=abc')) };

/** What the wire fuzzer starts from, on the database `fuzz`. None of them is meant to wait. */
export const COMMANDS = [
  {
    hello: 1,
    client: { application: { name: 'x' } },
    speculativeAuthenticate: { saslStart: 1, db: 'fuzz', ...GREETING },
  },
  { saslStart: 1, ...GREETING, options: { skipEmptyExchange: true } },
  { saslContinue: 1, conversationId: 1, payload: new Binary(Buffer.from(`c=biws,r=abc,p=${'A'.repeat(43)}=`)) },
  { insert: 'c', documents: [SAMPLE, { _id: 1, ...SAMPLE }], ordered: false, writeConcern: { w: 1 } },
  { insert: 'c', documents: [SAMPLE], lsid, txnNumber: Long.ONE },
  { insert: 'd', documents: [SAMPLE], lsid, txnNumber: Long.fromInt(2), autocommit: false, startTransaction: true },
  { commitTransaction: 1, lsid, txnNumber: Long.fromInt(2), autocommit: false, $db: 'admin' },
  { endSessions: [lsid] },
  {
    update: 'c',
    updates: [{ q: { _id: 1 }, u: { $inc: { n: 1 }, $push: { tags: { $each: ['c'], $slice: -3 } } }, upsert: true }],
  },
  { update: 'c', updates: [{ q: FILTER, u: { $set: { 'nested.list.$[e].x': 3 } }, arrayFilters: [{ 'e.x': 2 }] }] },
  { update: 'c', updates: [{ q: {}, u: [{ $set: { m: { $add: ['$n', '$$k'] } } }] }], let: { k: 1 } },
  { findAndModify: 'c', query: FILTER, sort: { n: 1 }, update: { $unset: { s: 1 } }, fields: { n: 1 }, new: true },
  { delete: 'c', deletes: [{ q: FILTER, limit: 0, collation: { locale: 'en', strength: 2 } }] },
  { find: 'c', filter: FILTER, projection: { tags: { $slice: 1 } }, sort: { s: 1 }, skip: 1, limit: 3, batchSize: 1 },
  { find: 'v', hint: { _id: 1 }, readConcern: { level: 'snapshot' }, $readPreference: { mode: 'nearest' } },
  { explain: { find: 'c', filter: FILTER }, verbosity: 'executionStats' },
  { count: 'c', query: FILTER },
  { distinct: 'c', key: 'nested.list.x', query: {} },
  { aggregate: 'c', pipeline: PIPELINE, cursor: { batchSize: 2 } },
  {
    aggregate: 'c',
    pipeline: [{ $limit: 2 }, { $facet: { a: [{ $unionWith: { coll: 'd', pipeline: [] } }, { $count: 'n' }] } }],
    cursor: {},
  },
  { aggregate: 'c', pipeline: [{ $limit: 2 }, { $merge: { into: { db: 'fuzz', coll: 'e' } } }], cursor: {} },
  {
    aggregate: 1,
    pipeline: [
      { $changeStream: { fullDocument: 'updateLookup', startAtOperationTime: new Timestamp({ t: 1, i: 1 }) } },
    ],
    cursor: {},
  },
  {
    aggregate: 'c',
    pipeline: [{ $changeStream: { showExpandedEvents: true } }, { $match: { operationType: 'insert' } }],
    cursor: {},
  },
  {
    aggregate: 'c',
    pipeline: [{ $changeStream: {} }, { $tesela: { snapshot: true, partition: { index: 0, of: 2 } } }],
    cursor: {},
  },
  { aggregate: 'c', pipeline: [{ $collStats: { storageStats: { scale: 1 }, count: {} } }], cursor: {} },
  {
    bulkWrite: 1,
    ops: [
      { insert: 0, document: SAMPLE },
      { delete: 0, filter: FILTER, multi: true },
    ],
    nsInfo: [{ ns: 'fuzz.d' }],
    $db: 'admin',
  },
  { create: 'e', capped: true, size: 4096, max: 3 },
  { getMore: Long.MAX_VALUE, collection: 'c', batchSize: 1 },
  { killCursors: 'c', cursors: [Long.MAX_VALUE] },
  { create: 'd', validator: { $jsonSchema: { required: ['n'] } }, changeStreamPreAndPostImages: { enabled: true } },
  { create: 'v', viewOn: 'c', pipeline: [{ $match: { n: 1 } }] },
  { collMod: 'd', validationLevel: 'moderate' },
  { createIndexes: 'c', indexes: [{ key: { n: 1, tags: -1 }, name: 'i', partialFilterExpression: { n: { $gt: 0 } } }] },
  { dropIndexes: 'c', index: '*' },
  { listIndexes: 'c', cursor: {} },
  { listCollections: 1, filter: { name: 'c' }, nameOnly: true },
  { renameCollection: 'fuzz.d', to: 'fuzz.e', dropTarget: true, $db: 'admin' },
  { drop: 'v' },
  { dbStats: 1, scale: 1024 },
  { createRole: 'r', privileges: [READER], roles: [{ role: 'read', db: 'fuzz' }] },
  { revokePrivilegesFromRole: 'r', privileges: [READER] },
  { rolesInfo: ['r'], showPrivileges: true },
  { usersInfo: { user: 'fuzzer', db: 'admin' }, showPrivileges: true },
  { dropRole: 'r' },
].map((command) => ({ ...command, $db: command.$db ?? 'fuzz' }));
