import { createHash } from 'node:crypto';
import { Long, UUID } from 'mongodb';
import { beforeAll, describe, expect, test } from 'vitest';
import { COMMANDS } from '../../src/daemon/commands/table.js';
import { take, watchNow } from '../node/harness.js';
import { clientOf, guardedNode, may, newUser, outcomeOf } from './harness.js';

const site = guardedNode(['--test-commands']);

const HANDSHAKE = [
  'buildInfo',
  'buildinfo',
  'connectionStatus',
  'hello',
  'isMaster',
  'ismaster',
  'logout',
  'ping',
  'saslContinue',
  'saslStart',
  'whatsmyuri',
];

beforeAll(async () => {
  await site.root.db('d').collection('open').insertOne({ _id: 1 });
  await site.root.db('d').collection('secret').insertOne({ _id: 1, word: 'hidden' });
  await site.root.db('e').collection('other').insertOne({ _id: 1 });
});

describe('of the whole command table, only the handshake answers', () => {
  async function walk(connect) {
    const answering = [];
    for (const name of [...COMMANDS.keys()].sort()) {
      // On a connection of its own, since it would end the login.
      const client = await connect(name === 'logout');
      const outcomes = [];
      for (const argument of [1, 'open', 'd.open', Long.ONE, [], { find: 'open' }]) {
        for (const database of ['admin', 'd'])
          outcomes.push(await outcomeOf(client.db(database).command({ [name]: argument })));
      }
      if (outcomes.some((outcome) => outcome !== 13)) answering.push(name);
    }
    return answering;
  }

  test('a stranger', async () => {
    const client = clientOf(site.node.uri);
    expect(await walk(() => client)).toEqual(HANDSHAKE);
  });

  test('a user with no roles', async () => {
    await site.admin.command({ createUser: 'idle', pwd: 'p', roles: [] });
    const connect = () => clientOf(site.node.uri, { auth: { username: 'idle', password: 'p' } });
    const client = connect();
    expect(await walk((isSpent) => (isSpent ? connect() : client))).toEqual(HANDSHAKE);
  });
});

const aggregate = (...pipeline) => ({ aggregate: 'open', pipeline, cursor: {} });
const lookup = (rest) => ({ $lookup: { as: 'x', pipeline: [], ...rest } });
const READ = may('find', 'd', 'open');
const READ_SECRET = [READ, may('find', 'd', 'secret')];
const FIRST = { q: {}, u: { $set: { n: 1 } } };

test.each([
  [{ find: 'open' }, [READ]],
  [{ count: 'open' }, [READ]],
  [{ distinct: 'open', key: '_id' }, [READ]],
  [{ explain: { find: 'open' } }, [READ]],
  [
    { insert: 'w', documents: [{}], bypassDocumentValidation: true },
    [may('insert bypassDocumentValidation', 'd', 'w')],
  ],
  [{ update: 'w', updates: [FIRST] }, [may('update', 'd', 'w')]],
  [{ update: 'w', updates: [FIRST, { ...FIRST, upsert: 1 }] }, [may('update insert', 'd', 'w')]],
  [{ findAndModify: 'w', update: { n: 2 }, upsert: true }, [may('find update insert', 'd', 'w')]],
  [{ findAndModify: 'w', remove: true }, [may('find remove', 'd', 'w')]],
  [{ delete: 'w', deletes: [{ q: {}, limit: 1 }] }, [may('remove', 'd', 'w')]],
  [
    {
      bulkWrite: 1,
      ops: [
        { insert: 1, document: {} },
        { delete: 0, filter: {} },
      ],
      nsInfo: [{ ns: 'd.w' }, { ns: 'e.w' }],
    },
    [may('remove', 'd', 'w'), may('insert', 'e', 'w')],
  ],
  [aggregate(lookup({ from: 'secret' })), READ_SECRET],
  [aggregate({ $unionWith: 'secret' }), READ_SECRET],
  [
    aggregate({
      $graphLookup: { from: 'secret', startWith: 1, connectFromField: 'a', connectToField: '_id', as: 'x' },
    }),
    READ_SECRET,
  ],
  [
    aggregate({ $facet: { a: [], b: [lookup({ from: 'open', pipeline: [{ $unionWith: { coll: 'secret' } }] })] } }),
    READ_SECRET,
  ],
  [aggregate(lookup({ pipeline: [{ $documents: [{}] }, { $unionWith: 'secret' }] })), READ_SECRET],
  [{ explain: aggregate({ $unionWith: 'secret' }) }, READ_SECRET],
  [aggregate({ $out: { db: 'e', coll: 'out' } }), [READ, may('insert remove', 'e', 'out')]],
  [aggregate({ $merge: 'merged' }), [READ, may('insert update', 'd', 'merged')]],
  [aggregate({ $collStats: { count: {} } }, { $unionWith: 'secret' }), [may('collStats', 'd', 'open'), READ_SECRET[1]]],
  [
    { create: 'view', viewOn: 'open', pipeline: [{ $unionWith: 'secret' }] },
    [may('createCollection', 'd', 'view'), ...READ_SECRET],
  ],
  [{ collMod: 'view', viewOn: 'w' }, [may('collMod', 'd', 'view'), may('find', 'd', 'w'), READ_SECRET[1]]],
  [{ find: 'view' }, [may('find', 'd', 'view')]],
  [{ createIndexes: 'w', indexes: [{ key: { n: 1 }, name: 'n' }] }, [may('createIndex', 'd', 'w')]],
  [{ listIndexes: 'w' }, [may('listIndexes', 'd', 'w')]],
  [{ dropIndexes: 'w', index: 'n' }, [may('dropIndex', 'd', 'w')]],
  [
    { renameCollection: 'd.w', to: 'e.w', dropTarget: true },
    [may('find dropCollection', 'd', 'w'), may('insert createIndex dropCollection', 'e', 'w')],
  ],
  [{ listCollections: 1 }, [may('listCollections', 'd')]],
  [{ drop: 'merged' }, [may('dropCollection', 'd', 'merged')]],
])('%j needs every one of its actions, and no other', async (command, privileges) => {
  const user = await newUser(site, { privileges: [...privileges, may('find', 'elsewhere')] });
  const run = () => user.db('bulkWrite' in command || 'to' in command ? 'admin' : 'd').command(command);
  for (const { resource, actions } of privileges) {
    for (const action of actions) {
      const one = [{ resource, actions: [action] }];
      await site.admin.command({ revokePrivilegesFromRole: user.name, privileges: one });
      const target = resource.collection
        ? `collection ${resource.db}.${resource.collection}`
        : `database ${resource.db}`;
      await expect(run()).rejects.toThrow(`lacks the action ${action} on the ${target}`);
      await site.admin.command({ grantPrivilegesToRole: user.name, privileges: one });
    }
  }
  expect(await run()).toMatchObject({ ok: 1 });
});

test('a stage cannot hide a collection behind a field that is given twice, or a source that reads nothing', async () => {
  const user = await newUser(site, { privileges: [READ, may('collStats indexStats', 'd', 'secret')] });
  const twice = {
    toBSON: () =>
      Object.assign(new Map(), {
        entries: () =>
          [
            ['from', 'open'],
            ['from', 'secret'],
            ['as', 'x'],
            ['pipeline', []],
          ].values(),
      }),
  };
  const stages = [
    { $lookup: twice },
    lookup({ from: 'secret', pipeline: [{ $documents: [] }] }),
    lookup({ from: { db: 'e', coll: 'other' } }),
    { $unionWith: { coll: 'secret', pipeline: [{ $collStats: {}, $match: {} }] } },
    { $unionWith: { db: 'e', coll: 'open' } },
  ];
  for (const stage of stages)
    expect(await outcomeOf(user.db('d').command(aggregate(stage))), JSON.stringify(stage)).toBeTypeOf('number');
});

test('a user sees its own operations, and needs inprog for those of others', async () => {
  const user = await newUser(site, { privileges: [READ] });
  const operations = (options) =>
    user
      .db('admin')
      .aggregate([{ $currentOp: options }])
      .toArray();
  const own = [{ effectiveUsers: [{ user: user.name }] }];
  expect(await operations({})).toMatchObject(own);
  expect((await user.db('admin').command({ currentOp: 1, $ownOps: true })).inprog).toMatchObject(own);
  expect([
    await outcomeOf(operations({ allUsers: 1 })),
    await outcomeOf(user.db('admin').command({ currentOp: 1 })),
  ]).toEqual([13, 13]);
});

test('a rename gives no way to read a collection', async () => {
  const user = await newUser(site, { privileges: [may('renameCollectionSameDB', 'd'), may('find', 'd', 'mine')] });
  await expect(user.db('d').renameCollection('secret', 'mine')).rejects.toThrow(
    'lacks the action find on the collection d.secret',
  );
});

test('a user is shown the names of what it has a privilege on, and no more', async () => {
  const user = await newUser(site, { privileges: [READ] });
  const listing = (filter) =>
    user.db('d').listCollections(filter, { nameOnly: true, authorizedCollections: true }).toArray();
  expect(await listing({})).toEqual([{ name: 'open', type: 'collection' }]);
  expect(await listing({ options: { $exists: true } })).toEqual([]);
  expect((await user.db().admin().listDatabases()).databases).toMatchObject([{ name: 'd' }]);
  expect(await outcomeOf(user.db().admin().listDatabases({ authorizedDatabases: false }))).toBe(13);

  const reader = await newUser(site, { roles: ['readAnyDatabase'] });
  expect(await outcomeOf(reader.db('config').collection('chunks').findOne())).toBe(13);
});

test("another user's session of the same id is another session", async () => {
  const roles = [{ role: 'readWrite', db: 's' }];
  const [alice, bob] = [await newUser(site, { roles }), await newUser(site, { roles })];
  const id = { id: new UUID() };
  const [ofAlice, ofBob] = [alice, bob].map((client) => {
    const session = client.startSession();
    session.serverSession.id = id;
    return session;
  });
  const stream = await watchNow(site.root.db('s'));
  ofAlice.startTransaction();
  await alice.db('s').collection('c').insertOne({ _id: 'alice' }, { session: ofAlice });

  for (const end of ['abortTransaction', 'commitTransaction']) {
    const command = { [end]: 1, txnNumber: Long.ONE, autocommit: false };
    expect(await outcomeOf(bob.db('admin').command(command, { session: ofBob }))).toBe(251);
  }
  await bob.db('admin').command({ killSessions: [id] });
  await ofAlice.commitTransaction();

  const [{ lsid }] = await take(stream, 1);
  expect(lsid.id).toEqual(id.id);
  expect(lsid.uid.toString('hex')).toBe(createHash('sha256').update(`${alice.name}@admin`).digest('hex'));
});
