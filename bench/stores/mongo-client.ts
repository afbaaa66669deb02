import { type Document, Long, serialize, UUID } from 'bson';
import { memoize } from '../harness/memoize.js';
import type { MongoConnection } from '../protocols/mongo-connection.js';
import { encodeCommand, type Fields, SequenceCommand, slot } from '../protocols/mongo-messages.js';
import { type KeyKind, keyValue } from './keys.js';
import { CITIES, COUNTED_CITY, countedOf, cycle } from './orders.js';
import type { Shape } from './shapes.js';
import { type Client, RANGE_DOCUMENTS } from './store.js';

export interface Namespace {
  db: string;
  collection: string;
}

export const DURABLE = { w: 'majority', j: true } as const;

const ID_NAME = '_id\0';

const documentsOf = memoize(({ key, bodies }: Shape) =>
  bodies.map((body) => Buffer.from(serialize({ _id: keyValue(key, 0), ...body }))),
);

/** Sends what a driver would, from messages encoded once: retryable writes in a session of its own. */
export function createMongoClient(connection: MongoConnection, { db, collection }: Namespace, shape: Shape): Client {
  const session = { lsid: { id: new UUID() }, $db: db };
  const retryable = { ...session, txnNumber: Long.ZERO, writeConcern: DURABLE };
  const inTransaction = { ...session, txnNumber: Long.ZERO, autocommit: false };

  const insert = prepareInsert(collection, shape, retryable, shape.batchSize);
  const update = prepareUpdate(collection, shape.key, retryable);
  const insertFirst = prepareInsert(collection, shape, { ...inTransaction, startTransaction: true }, 1);
  const updateNext = prepareUpdate(collection, shape.key, inTransaction);
  const commit = encodeCommand({ commitTransaction: 1, ...inTransaction, writeConcern: DURABLE, $db: 'admin' });
  const setCommitNumber = slot(commit, 'long', 'txnNumber');
  const filter = { _id: keyValue(shape.key, 0) };
  const find = encodeCommand({ find: collection, filter, limit: 1, singleBatch: true, ...session });
  const setFindId = keySlot(find, shape.key);
  const range = encodeCommand({
    find: collection,
    filter: { customerId: { $gte: 0, $lt: 0 } },
    sort: { customerId: 1 },
    limit: RANGE_DOCUMENTS,
    singleBatch: true,
    ...session,
  });
  const [setRangeStart, setRangeEnd] = [slot(range, 'int', '$gte'), slot(range, 'int', '$lt')];
  const aggregate = (...pipeline: Document[]) =>
    connection.send(encodeCommand({ aggregate: collection, pipeline, cursor: {}, ...session }));

  let txnNumber = 0;
  const insertBatch = async (firstId: number, count: number) =>
    expectCount(await connection.send(insert(++txnNumber, firstId, count)), 'n', count);

  return {
    insert: (id) => insertBatch(id, 1),
    insertBatch,
    async update(id, revision) {
      expectCount(await connection.send(update(++txnNumber, id, revision)), 'nModified', 1);
    },
    async transact(insertId, updateId, revision) {
      setCommitNumber(++txnNumber);
      expectCount(await connection.send(insertFirst(txnNumber, insertId, 1)), 'n', 1);
      expectCount(await connection.send(updateNext(txnNumber, updateId, revision)), 'nModified', 1);
      await connection.send(commit);
    },
    async read(id) {
      setFindId(id);
      expectDocuments(await connection.send(find), 1);
    },
    async readRange(customerId) {
      setRangeStart(customerId);
      setRangeEnd(customerId + RANGE_DOCUMENTS);
      expectDocuments(await connection.send(range), RANGE_DOCUMENTS);
    },
    async countInCity(orders) {
      const reply = await aggregate({ $match: { 'shipping.city': COUNTED_CITY } }, { $count: 'count' });
      if (reply.child('cursor').firstDocument('firstBatch').count !== countedOf(orders)) throw reply.unexpected();
    },
    async totalByCity() {
      expectDocuments(await aggregate({ $group: { _id: '$shipping.city', total: { $sum: '$total' } } }), CITIES.length);
    },
  };
}

function expectDocuments(reply: Fields, count: number): void {
  if (reply.child('cursor').measureDocuments('firstBatch').count !== count) throw reply.unexpected();
}

function expectCount(reply: Fields, name: string, count: number): void {
  if (reply.number(name) !== count) throw reply.unexpected();
}

/** Returns a function that overwrites the first `_id` of `template`, or of a copy of it at `start` in `target`. */
function keySlot(template: Buffer, key: KeyKind) {
  const offset = template.indexOf(ID_NAME) + ID_NAME.length + key.bsonPrefixLength;
  const write = key.writeBson ?? key.write;
  return (id: number, target = template, start = 0) => write(target, start + offset, id);
}

function prepareInsert(collection: string, shape: Shape, options: Document, countMax: number) {
  const documents = documentsOf(shape);
  const body = { insert: collection, ordered: true, ...options };
  const command = new SequenceCommand(body, 'documents', countMax * Math.max(...documents.map(({ length }) => length)));
  const setId = keySlot(cycle(documents, 0), shape.key);
  const setTxnNumber = slot(command.bytes, 'long', 'txnNumber');
  return (txnNumber: number, firstId: number, count: number) => {
    setTxnNumber(txnNumber);
    let end = command.documentsOffset;
    for (let id = firstId; id < firstId + count; id++) {
      const document = cycle(documents, id);
      command.bytes.set(document, end);
      setId(id, command.bytes, end);
      end += document.length;
    }
    return command.upTo(end);
  };
}

function prepareUpdate(collection: string, key: KeyKind, options: Document) {
  const updates = [{ q: { _id: keyValue(key, 0) }, u: { $set: { revision: 0 } } }];
  const message = encodeCommand({ update: collection, updates, ordered: true, ...options });
  const setTxnNumber = slot(message, 'long', 'txnNumber');
  const setId = keySlot(message, key);
  const setRevision = slot(message, 'int', 'revision');
  return (txnNumber: number, id: number, revision: number) => {
    setTxnNumber(txnNumber);
    setId(id);
    setRevision(revision);
    return message;
  };
}
