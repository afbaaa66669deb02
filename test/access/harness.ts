import { networkInterfaces } from 'node:os';
import { MongoClient } from 'mongodb';
import { afterAll, beforeAll, onTestFinished } from 'vitest';
import { TestNode } from '../support/node.js';

export const PASSWORD = 'open sesame';
export const ROOT = { auth: { username: 'root', password: PASSWORD } };

/** An address of this machine that is not loopback, if it has one. */
export const OUTER_HOST = Object.values(networkInterfaces())
  .flat()
  .find(({ family, internal }) => family === 'IPv4' && !internal)?.address;

export const addRoot = (client) => client.db('admin').command({ createUser: 'root', pwd: PASSWORD, roles: ['root'] });

/** A client for one test. */
export function clientOf(uri, options = {}) {
  const client = new MongoClient(uri, { serverSelectionTimeoutMS: 5000, ...options });
  onTestFinished(() => client.close());
  return client;
}

/** One node for a whole file, with a first user whose client is `root` and whose `admin` database is `admin`. */
export function guardedNode(flags = []) {
  const shared = { node: undefined, root: undefined, admin: undefined };
  beforeAll(async () => {
    shared.node = await TestNode.start(flags);
    await addRoot(await shared.node.connect());
    shared.root = await shared.node.connect(ROOT);
    shared.admin = shared.root.db('admin');
  });
  afterAll(() => shared.node?.dispose());
  return shared;
}

export const may = (actions, db, collection = '') => ({ resource: { db, collection }, actions: actions.split(' ') });

let users = 0;

/** Makes a user through `admin`, with a role of the same name that has the privileges, and logs in at `node`. */
export async function newUser({ admin, node }, { privileges = [], roles = [] } = {}) {
  const name = `user${++users}`;
  await admin.command({ createRole: name, privileges, roles });
  await admin.command({ createUser: name, pwd: PASSWORD, roles: [name] });
  return Object.assign(clientOf(node.uri, { auth: { username: name, password: PASSWORD } }), { name });
}

/** `'ok'`, or the code that the work fails with. */
export const outcomeOf = (work) =>
  work.then(
    () => 'ok',
    (error) => error.code ?? error,
  );

/** A stream driven by bare commands, since the driver closes its own at the first refusal. */
export async function openStream(client, database, collection, options = {}) {
  const [db, session] = [client.db(database), client.startSession()];
  const pipeline = [{ $changeStream: options }];
  const { cursor } = await db.command({ aggregate: collection ?? 1, pipeline, cursor: {} }, { session });
  const name = collection ?? '$cmd.aggregate';
  const getMore = { getMore: cursor.id, collection: name };
  const idsOf = (events) => events.map((event) => event.documentKey._id);
  return {
    first: idsOf(cursor.firstBatch),
    getMore,
    kill: { killCursors: name, cursors: [cursor.id] },
    next: async (maxTimeMS = 1) => idsOf((await db.command({ ...getMore, maxTimeMS }, { session })).cursor.nextBatch),
  };
}
