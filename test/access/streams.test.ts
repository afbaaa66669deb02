import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { times } from '../node/harness.js';
import { TestCluster } from '../support/cluster.js';
import { TestNode } from '../support/node.js';
import { addRoot, may, newUser, openStream, outcomeOf, PASSWORD, ROOT } from './harness.js';

// MongoDB's rules for streams, as observed of version 8.0.

const WATCH = 'find changeStream';
const actions = WATCH.split(' ');
const ofDatabase = (...roles) => roles.map((role) => ({ roles: [{ role, db: 'd' }] }));
const ofAdmin = (...roles) => roles.map((role) => ({ roles: [role] }));
const holding = (...privileges) => privileges.map((privilege) => ({ privileges: [privilege] }));

/** What becomes of a stream on the collection `d.c`, on the database `d` and on the cluster. */
const TABLE = [
  [['ok', 13, 13], holding(may(WATCH, 'd', 'c'), may(WATCH, '', 'c'))],
  [
    ['ok', 'ok', 13],
    [...holding(may(WATCH, 'd')), ...ofDatabase('read', 'readWrite', 'dbOwner')],
  ],
  [
    ['ok', 'ok', 'ok'],
    [
      ...holding(may(WATCH, ''), { resource: { anyResource: true }, actions }),
      ...ofAdmin('readAnyDatabase', 'readWriteAnyDatabase', 'root'),
    ],
  ],
  [
    [13, 13, 13],
    [
      ...holding(
        { resource: { cluster: true }, actions },
        may(WATCH, 'admin'),
        may('find', ''),
        may('changeStream', ''),
        may(WATCH, 'd', 'cc'),
      ),
      ...ofDatabase('dbAdmin', 'userAdmin'),
      ...ofAdmin(
        'dbAdminAnyDatabase',
        'userAdminAnyDatabase',
        'clusterMonitor',
        'clusterManager',
        'clusterAdmin',
        'hostManager',
        'backup',
        'restore',
      ),
    ],
  ],
];

async function oneNode() {
  const node = await TestNode.start();
  return { nodes: [node], dispose: () => node.dispose() };
}

describe.each([
  ['on one node', oneNode],
  ['with rights changed through one node and used on another', () => TestCluster.start({ size: 2 })],
])('%s', (_, start) => {
  let cluster;
  /** `admin` and `root` are of the first node, and users log in at `node`. */
  const site = {};
  let lastId = 0;

  beforeAll(async () => {
    cluster = await start();
    await addRoot(await cluster.nodes[0].connect());
    const root = await cluster.nodes[0].connect(ROOT);
    Object.assign(site, { root, admin: root.db('admin'), node: cluster.nodes.at(-1) });
    await root.db('d').createCollection('c', { changeStreamPreAndPostImages: { enabled: true } });
  });
  afterAll(() => cluster?.dispose());

  const write = async () => (await site.root.db('d').collection('c').insertOne({ _id: ++lastId })).insertedId;
  const watcher = () => newUser(site, { privileges: [may(WATCH, 'd', 'c')] });
  const revoke = ({ name }) => site.admin.command({ revokeRolesFromUser: name, roles: [name] });
  const grant = ({ name }) => site.admin.command({ grantRolesToUser: name, roles: [name] });

  /** Gives one user each set of rights in turn. */
  async function withEach(all, check) {
    const user = await newUser(site);
    for (const { privileges = [], roles = [] } of all) {
      await site.admin.command({ updateRole: user.name, privileges, roles });
      await check(user, JSON.stringify([...privileges, ...roles]));
    }
  }

  test.each(TABLE)('streams on a collection, its database and the cluster give %j', (expected, all) =>
    withEach(all, async (user, label) => {
      const options = {
        fullDocument: 'updateLookup',
        fullDocumentBeforeChange: 'whenAvailable',
        showExpandedEvents: true,
      };
      const scopes = [
        ['d', 'c', options],
        ['d', undefined, options],
        ['admin', undefined, { allChangesForCluster: true }],
      ];
      expect(await Promise.all(scopes.map((scope) => outcomeOf(openStream(user, ...scope)))), label).toEqual(expected);
    }),
  );

  test('a role as large as the limit allows fits the journal', async () => {
    const role = (count) => ({
      privileges: [...times(count, (at) => may('find', 'e', String(at).padEnd(100))), may(WATCH, 'd')],
    });
    await expect(newUser(site, role(400))).rejects.toThrow('exceed the limit of 49152 bytes');
    expect(await outcomeOf(openStream(await newUser(site, role(375)), 'd'))).toBe('ok');
  });

  test('a denial names the action and the resource', async () => {
    const user = await newUser(site, { privileges: [may('find', 'd', 'c')] });
    await expect(openStream(user, 'd', 'c')).rejects.toThrow(
      `not authorized on d to execute command aggregate: ${user.name}@admin lacks the action changeStream on the collection d.c`,
    );
  });

  test('a revocation stops the next batch, and the cursor goes on whole when the right is back', async () => {
    const user = await watcher();
    const stream = await openStream(user, 'd', 'c');
    const privileges = [may('changeStream', 'd', 'c')];
    await site.admin.command({ revokePrivilegesFromRole: user.name, privileges });
    const id = await write();

    const error = await stream.next().catch((failure) => failure);
    expect(error).toMatchObject({
      code: 13,
      errorLabels: [],
      message: expect.stringMatching(/^not authorized for getMore with cursor id \d+/),
    });
    await site.admin.command({ grantPrivilegesToRole: user.name, privileges });
    expect(await stream.next(30_000)).toEqual([id]);
  });

  test('a getMore that is already waiting gets nothing written after the revocation, and loses nothing', async () => {
    const user = await watcher();
    const stream = await openStream(user, 'd', 'c');
    const waiting = outcomeOf(stream.next(60_000));
    const isWaiting = { currentOp: 1, 'command.getMore': stream.getMore.getMore };
    await expect.poll(async () => (await site.admin.command(isWaiting)).inprog).toHaveLength(1);

    await revoke(user);
    const id = await write();
    expect(await waiting).toBe(13);
    expect(await outcomeOf(stream.next())).toBe(13);
    await grant(user);
    expect(await stream.next()).toEqual([id]);
    const later = await write();
    expect(await stream.next(30_000)).toEqual([later]);
  });

  test('a new password leaves a stream running, and a drop ends it even if the name comes back', async () => {
    const user = await watcher();
    const stream = await openStream(user, 'd', 'c');
    await site.admin.command({ updateUser: user.name, pwd: 'another' });
    const id = await write();
    expect(await stream.next(30_000)).toEqual([id]);

    await site.admin.command({ dropUser: user.name });
    await site.admin.command({ createUser: user.name, pwd: PASSWORD, roles: [user.name] });
    await expect(stream.next()).rejects.toMatchObject({ code: 13, message: 'Command getMore requires authentication' });
  });

  test('a right granted today reads earlier history', async () => {
    const { operationTime } = await site.root.db('d').command({ insert: 'c', documents: [{ _id: ++lastId }] });
    const stream = await openStream(await watcher(), 'd', 'c', { startAtOperationTime: operationTime });
    expect(stream.first).toEqual([lastId]);
  });

  test('a cursor serves only its owner in its session, and is unharmed by others who try', async () => {
    const user = await watcher();
    const stream = await openStream(user, 'd', 'c');
    for (const other of [await newUser(site, { roles: ['root'] }), user]) {
      expect(await outcomeOf(other.db('d').command(stream.getMore))).toBe(13);
    }
    const id = await write();
    expect(await stream.next(30_000)).toEqual([id]);
  });

  test('its owner may always kill a cursor, and others need killAnyCursor', async () => {
    const user = await watcher();
    const killedBy = (all, expected) =>
      withEach(all, async (other, label) => {
        const stream = await openStream(user, 'd', 'c');
        expect([await outcomeOf(other.db('d').command(stream.kill)), await outcomeOf(stream.next())], label).toEqual(
          expected,
        );
      });
    await killedBy([...ofDatabase('dbOwner'), ...ofAdmin('clusterManager', 'clusterMonitor')], [13, 'ok']);
    await killedBy([...ofAdmin('hostManager', 'root'), ...holding(may('killAnyCursor', 'd', 'c'))], ['ok', 43]);

    const stream = await openStream(user, 'd', 'c');
    await revoke(user);
    expect((await user.db('d').command(stream.kill)).cursorsKilled).toEqual(stream.kill.cursors);
  });

  test('only three built-in roles read and set cluster parameters', async () => {
    const commands = [
      { getClusterParameter: '*' },
      { setClusterParameter: { teselaHistoryRetention: { seconds: 86400 } } },
    ];
    const { roles } = await site.admin.command({ rolesInfo: 1, showBuiltinRoles: true });
    const passing = [];
    await withEach(
      ofAdmin(...roles.filter(({ isBuiltin }) => isBuiltin).map(({ role }) => role)),
      async (user, label) => {
        const [gets, sets] = await Promise.all(commands.map((command) => outcomeOf(user.db('admin').command(command))));
        expect(gets).toBe(sets);
        if (gets !== 13) passing.push(...JSON.parse(label));
      },
    );
    expect(passing.sort()).toEqual(['clusterAdmin', 'clusterManager', 'root']);
  });

  test('not even root watches admin or config, and no change to users is an event', async () => {
    for (const database of ['admin', 'config']) expect(await outcomeOf(openStream(site.root, database))).toBe(73);
    const stream = await openStream(site.root, 'admin', undefined, {
      allChangesForCluster: true,
      showExpandedEvents: true,
    });
    await site.admin.command({ dropUser: (await watcher()).name });
    const id = await write();
    expect(await stream.next(30_000)).toEqual([id]);
  });
});
