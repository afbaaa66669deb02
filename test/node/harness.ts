import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, beforeEach, onTestFinished } from 'vitest';
import { TestNode } from '../support/node.js';

export const MiB = 1024 * 1024;

export const times = (count, make) => Array.from({ length: count }, (_, at) => make(at));
export const together = (count, work) => Promise.all(times(count, work));
export const idsOf = (events) => events.map((event) => event.documentKey._id);
export const operationsOf = (events) => events.map((event) => event.operationType);

/** One node for a whole file. Each test gets a database of its own as `db`. */
export function sharedNode(flags = []) {
  const shared = { node: undefined, client: undefined, db: undefined };
  let databases = 0;
  beforeAll(async () => {
    shared.node = await TestNode.start(flags);
    shared.client = await shared.node.connect();
  });
  beforeEach(() => {
    shared.db = shared.client.db(`db${++databases}`);
  });
  afterAll(() => shared.node?.dispose());
  return shared;
}

/** A node for one test, not yet started. */
export function ownNode() {
  const node = new TestNode();
  onTestFinished(() => node.dispose());
  return node;
}

export async function crashAndRestart(node, flags = []) {
  await node.stop('SIGKILL');
  await node.start(flags);
}

export const setParameter = (client, parameter) => client.db('admin').command({ setClusterParameter: parameter });

/** A token for the present, which starts a stream of any scope. */
export async function mark(client) {
  const admin = client.db('admin');
  const pipeline = [{ $changeStream: { allChangesForCluster: true } }];
  const { cursor } = await admin.command({ aggregate: 1, pipeline, cursor: { batchSize: 0 } });
  await admin.command({ killCursors: '$cmd.aggregate', cursors: [cursor.id] });
  return cursor.postBatchResumeToken;
}

/** Every event from the options' starting point up to the present, or up to an invalidate. */
export async function replay(client, target, options, pipeline = []) {
  const end = await mark(client);
  const stream = target.watch(pipeline, { maxAwaitTimeMS: 1, ...options });
  const events = [];
  try {
    while (events.at(-1)?.operationType !== 'invalidate') {
      const event = await stream.tryNext();
      if (event) events.push(event);
      else if (stream.resumeToken._data >= end._data) break;
    }
    return events;
  } finally {
    await stream.close();
  }
}

/** A stream that is open on the node by the time this returns, which the driver's lazy `watch` is not. */
export async function watchNow(target, pipeline = [], options = {}) {
  const stream = target.watch(pipeline, { maxAwaitTimeMS: 50, ...options });
  onTestFinished(() => stream.close());
  await stream.tryNext();
  return stream;
}

export async function take(stream, count) {
  const events = [];
  while (events.length < count) events.push(await stream.next());
  return events;
}

/** A session with a transaction begun. */
export function begin(client) {
  const session = client.startSession();
  onTestFinished(() => session.endSession());
  session.startTransaction();
  return session;
}

/** The error that the work fails with. */
export const failureOf = (work) =>
  work.then(
    () => Promise.reject(new Error('it did not fail')),
    (error) => error,
  );

export const filesUnder = (directory) =>
  readdirSync(directory, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name))
    .sort();

export const bytesUnder = (directory) =>
  filesUnder(directory).reduce((total, path) => total + (statSync(path, { throwIfNoEntry: false })?.size ?? 0), 0);

/** Whole numbers below a bound, the same for the same seed. */
export function seededRandom(seed) {
  let state = seed;
  return (bound) => {
    state = (state * 48271) % 2147483647;
    return state % bound;
  };
}
