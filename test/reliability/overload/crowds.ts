import { once } from 'node:events';
import { connect } from 'node:net';
import { onTestFinished } from 'vitest';
import { MiB, times, together } from '../../node/harness.js';
import { body, message, RawClient } from '../../node/raw-client.js';

// Crowds of clients that each ask for several times the memory of a node. A crowd is given `{ nodes, client, db }`.
// Its requests may be refused, by name, but must otherwise succeed.

const REFUSALS = [
  'ExceededMemoryLimit',
  'TransactionTooLarge',
  'WriteConflict',
  'NoSuchTransaction',
  // Three nodes and their etcd members share one machine here, and a busy one can keep a node from its journal.
  'InterruptedDueToReplStateChange',
];

const unlessRefused = (work) =>
  work.catch((error) => {
    if (!REFUSALS.includes(error.codeName)) throw error;
  });

export async function fill(db) {
  await db.collection('medium').insertMany(times(2000, (_id) => ({ _id, n: _id, padding: 'x'.repeat(16 * 1024) })));
  await db.collection('huge').insertOne({ _id: 1, padding: Buffer.alloc(15 * MiB) });
  await db.collection('small').insertMany(times(50_000, (_id) => ({ _id, n: (_id * 7919) % 50_000 })));
}

/** Sends a command from so many connections, spread over the nodes, which never read a reply. */
async function sendAndIgnore({ nodes, db }, count, command) {
  const bytes = message([body({ ...command, $db: db.databaseName })]);
  await together(count, async (at) => {
    const socket = connect(nodes[at % nodes.length].port, '127.0.0.1').on('error', () => {});
    onTestFinished(() => socket.destroy());
    await once(socket.pause(), 'connect');
    socket.write(bytes);
  });
}

/** Sends commands so many times through each node, a few at once, and leaves open the cursors that they make. */
async function repeat({ nodes, db }, count, commands, connections = 8) {
  const messages = [commands].flat().map((command) => message([body({ ...command, $db: db.databaseName })]));
  await together(connections * nodes.length, async (at) => {
    const client = await RawClient.connect(nodes[at % nodes.length]);
    for (let sent = 0; sent < count / connections; sent++) {
      for (const bytes of messages) {
        const { ok, codeName, errmsg } = (await client.exchange(bytes)).document;
        if (!ok && !REFUSALS.includes(codeName)) throw new Error(`${codeName}: ${errmsg}`);
      }
    }
  });
}

const ids = (count) => times(count, (at) => at);
const stream = (...stages) => ({ aggregate: 'small', cursor: {}, pipeline: [{ $changeStream: {} }, ...stages] });

export const CROWDS = {
  'cursors with long lists': (scene) => repeat(scene, 200, { find: 'small', filter: { _id: { $in: ids(100_000) } } }),

  'cursors with many alternatives': (scene) =>
    repeat(scene, 80, { find: 'small', batchSize: 0, filter: { $or: times(30_000, (n) => ({ n, _id: n })) } }),

  'cursors with large constants': (scene) =>
    repeat(scene, 64, { find: 'small', batchSize: 0, filter: {}, let: { all: { $range: [0, 1_500_000] } } }),

  'cursors that have read ahead': (scene) => repeat(scene, 1200, { find: 'medium', batchSize: 1 }),

  'small cursors': (scene) => repeat(scene, 30_000, { find: 'small', batchSize: 1, projection: { n: 1 } }),

  // What a cursor has made shares a slab of buffers with the reply that follows it, and keeps all of that alive.
  'small cursors among other work': (scene) =>
    repeat(scene, 5000, [
      { find: 'small', batchSize: 1, projection: { n: 1 } },
      { find: 'medium', limit: 3, projection: { n: 0 } },
    ]),

  'streams with long filters': (scene) =>
    repeat(scene, 200, stream({ $match: { 'fullDocument.n': { $in: ids(100_000) } } })),

  'readers that never read': async (scene) => {
    await sendAndIgnore(scene, 200, { find: 'medium', batchSize: 1000 });
    await sendAndIgnore(scene, 100, { find: 'huge', filter: { _id: 1 } });
    // It has its turn only after those.
    await scene.db.collection('huge').findOne({ _id: 1 }, { projection: { _id: 1 } });
  },

  'sorts and groupings': (scene) => {
    const pipeline = [{ $sort: { padding: 1, n: -1 } }, { $group: { _id: '$n', all: { $push: '$$ROOT' } } }];
    return repeat(scene, 32, { aggregate: 'medium', cursor: { batchSize: 1 }, pipeline }, 32);
  },

  // Every node of a cluster stores them all.
  'large inserts': (scene) => {
    const count = 48 / scene.nodes.length;
    return repeat(scene, count, { insert: 'written', documents: [{ padding: Buffer.alloc(15 * MiB) }] }, count);
  },

  'open transactions': ({ client, db }) =>
    together(24, async () => {
      const session = client.startSession();
      onTestFinished(() => session.endSession());
      session.startTransaction();
      const batch = () => times(5000, (n) => ({ n, padding: 'x'.repeat(1000) }));
      const write = async () => {
        for (let count = 0; count < 10; count++) await db.collection('written').insertMany(batch(), { session });
        await session.commitTransaction();
      };
      await unlessRefused(write());
    }),
};
