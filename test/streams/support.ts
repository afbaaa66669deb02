import { BSON } from 'mongodb';
import { expect, vi } from 'vitest';
import { mark } from '../node/harness.js';

export const stage = (features) => ({ $tesela: features });
export const SNAPSHOT = stage({ snapshot: true });

const nameOf = ({ db, coll }) => `${db}.${coll}`;
const keyOf = (id) => BSON.EJSON.stringify(id);

/** Applies events as a consumer would, and throws at any that a correct stream could not have given. */
export class Mirror {
  collections = new Map();
  token;

  apply(event) {
    const { _id, operationType, ns, to, documentKey, fullDocument, updateDescription } = event;
    if (_id._data <= (this.token?._data ?? '')) throw new Error(`the token of ${keyOf(event)} is out of order`);
    this.token = _id;
    if (!ns?.coll) return;
    const documents = this.collections.get(nameOf(ns)) ?? new Map();
    this.collections.set(nameOf(ns), documents);
    if (operationType === 'drop' || operationType === 'rename') this.collections.delete(nameOf(ns));
    if (operationType === 'rename') this.collections.set(nameOf(to), documents);
    if (!documentKey) return;

    const key = keyOf(documentKey._id);
    if (documents.has(key) === (operationType === 'insert')) {
      throw new Error(
        `${operationType} of ${key.slice(-40)}, which ${nameOf(ns)} ${documents.has(key) ? 'has' : 'lacks'}`,
      );
    }
    if (operationType === 'delete') documents.delete(key);
    else if (updateDescription) Object.assign(documents.get(key), updateDescription.updatedFields);
    else documents.set(key, fullDocument);
  }

  /** Checks that it holds exactly what these databases do. */
  async expectEqualTo(...databases) {
    for (const db of databases) {
      const stored = (await db.listCollections({ type: 'collection' }).toArray()).map(({ name }) => name);
      const prefix = `${db.databaseName}.`;
      const mirrored = [...this.collections.keys()].filter((name) => name.startsWith(prefix));
      for (const name of new Set([...stored, ...mirrored.map((namespace) => namespace.slice(prefix.length))])) {
        const documents = await db.collection(name).find().toArray();
        expect(Object.fromEntries(this.collections.get(prefix + name) ?? []), name).toEqual(
          Object.fromEntries(documents.map((document) => [keyOf(document._id), document])),
        );
      }
    }
  }
}

/** The set that a live query describes. It throws at any event that a correct stream could not have given. */
export class LiveSet {
  documents = new Map();
  token;

  apply({ _id, live, documentKey, fullDocument }) {
    expect(_id._data > (this.token?._data ?? '')).toBe(true);
    this.token = _id;
    if (!live) return;
    const key = BSON.EJSON.stringify(documentKey._id);
    expect(this.documents.has(key), `${live} ${key}`).toBe(live !== 'enter');
    expect(fullDocument === undefined).toBe(live === 'leave');
    if (live === 'leave') this.documents.delete(key);
    else this.documents.set(key, fullDocument);
  }
}

/** Opens a stream, takes up to `count` events and closes it. Stops early once it has nothing more to give. */
export async function read(client, target, pipeline, options = {}, count = Number.POSITIVE_INFINITY) {
  const end = await mark(client);
  const stream = target.watch(pipeline, { maxAwaitTimeMS: 1, ...options });
  const events = [];
  try {
    while (events.length < count && events.at(-1)?.operationType !== 'invalidate') {
      const event = await stream.tryNext();
      if (event) events.push(event);
      else if (stream.resumeToken._data >= end._data && !('copied' in (await inspect(client, stream.resumeToken))))
        break;
    }
    return events;
  } finally {
    await stream.close();
  }
}

export const inspect = (client, token) => client.db('admin').command({ teselaToken: token });

/** Resolves once a snapshot that resumes from the token will catch up before it copies on. */
export async function outdate(client, token) {
  const { headroomMs } = await inspect(client, await mark(client));
  await vi.waitUntil(async () => headroomMs - (await inspect(client, token)).headroomMs >= 500, 30_000);
}

export const ack = (client, name, token, session) =>
  client.db('admin').command({ teselaAck: name, token }, { session });

export const inTransaction = (client, work) => client.withSession((session) => session.withTransaction(work));

/** As `insert 1`, or `copy 1` for a document of a snapshot. */
export const brief = (events) =>
  events.map(({ operationType, snapshot, documentKey }) =>
    `${snapshot ? 'copy' : operationType} ${String(documentKey?._id ?? '').slice(-4)}`.trim(),
  );
