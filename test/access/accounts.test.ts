import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { crashAndRestart, filesUnder, ownNode, together } from '../node/harness.js';
import { RawClient } from '../node/raw-client.js';
import { addRoot, clientOf, guardedNode, may, newUser, openStream, outcomeOf, PASSWORD } from './harness.js';

const site = guardedNode();

const logIn = (username, password, options = {}) =>
  outcomeOf(clientOf(site.node.uri, { auth: { username, password }, ...options }).connect());

test('the first user must manage users, is one of many who try, closes open connections, and survives a crash', async () => {
  const node = await ownNode().start();
  const early = await node.connect();
  const admin = early.db('admin');
  const stream = await openStream(early, 'd', 'c');
  await expect(admin.command({ createUser: 'reader', pwd: 'p', roles: ['readAnyDatabase'] })).rejects.toThrow(
    'The first user must be able to manage users',
  );

  const racers = await together(4, () => node.connect());
  const outcomes = await Promise.all(
    racers.map((racer, at) =>
      outcomeOf(racer.db('admin').command({ createUser: `u${at}`, pwd: PASSWORD, roles: ['root'] })),
    ),
  );
  expect(outcomes.toSorted()).toEqual([13, 13, 13, 'ok']);
  await expect(early.db('d').collection('c').insertOne({})).rejects.toThrow('Command insert requires authentication');
  expect(await outcomeOf(stream.next())).toBe(13);

  await crashAndRestart(node);
  const username = `u${outcomes.indexOf('ok')}`;
  const first = (await node.connect({ auth: { username, password: PASSWORD } })).db('admin');
  expect(await outcomeOf(addRoot(await node.connect()))).toBe(13);
  for (const command of [
    { dropUser: username },
    { dropAllUsersFromDatabase: 1 },
    { updateUser: username, roles: [] },
  ]) {
    await expect(first.command(command)).rejects.toThrow('nobody who can manage users');
  }
  await node.stop();
  await node.start();
  expect(await outcomeOf((await node.connect()).db('d').collection('c').findOne())).toBe(13);
});

describe('logging in', () => {
  const greet = async (client, name) => {
    const payload = Buffer.from(`n,,n=${name},r=abc`);
    const { speculativeAuthenticate } = await client.command({
      hello: 1,
      speculativeAuthenticate: { saslStart: 1, mechanism: 'SCRAM-SHA-256', payload, db: 'admin' },
      $db: 'admin',
    });
    return speculativeAuthenticate.payload.toString().split(',');
  };
  const guess = (client, [nonce]) =>
    client.command({
      saslContinue: 1,
      conversationId: 1,
      payload: Buffer.from(`c=biws,${nonce},p=${'A'.repeat(43)}=`),
      $db: 'admin',
    });

  test('begins in the handshake, and tells a wrong password from an unknown user in no way', async () => {
    const client = await RawClient.connect(site.node);
    const seen = [];
    for (const name of ['root', 'nobody']) {
      const [first, again] = [await greet(client, name), await greet(client, name)];
      expect(again[0]).not.toBe(first[0]);
      expect(again[1]).toBe(first[1]);
      const { code, errmsg } = await guess(client, again);
      seen.push([again.map(({ length }) => length), again[2], code, errmsg]);
    }
    expect(seen[0].slice(1)).toEqual(['i=15000', 18, 'Authentication failed.']);
    expect(seen[1]).toEqual(seen[0]);
    expect(await client.command({ find: 'c', $db: 'd' })).toMatchObject({ code: 13 });
  });

  test('prepares passwords with SASLprep, and takes any name', async () => {
    const name = 'a,b=c.d@ñ';
    await site.root.db('shop').command({ createUser: name, pwd: 'I\u00ADX cafe\u0301', roles: [] });
    expect(await logIn(name, '\u2168\u00A0café', { authSource: 'shop' })).toBe('ok');
    expect(await logIn(name, 'ix café', { authSource: 'shop' })).toBe(18);
    expect(await logIn(name, 'IX café')).toBe(18);
    expect(await logIn('root', PASSWORD, { authMechanism: 'SCRAM-SHA-1' })).toBe(334);
  });

  test('is refused after too many failures, even with guesses lined up, and for that name alone', async () => {
    const { name } = await newUser(site);
    const clients = await together(60, () => RawClient.connect(site.node));
    const challenges = await Promise.all(clients.map((client) => greet(client, name)));
    const replies = await Promise.all(clients.map((client, at) => guess(client, challenges[at])));
    const throttled = replies.filter(({ errmsg }) => errmsg.includes('limit on the rate of failed logins'));
    expect(throttled.length).toBeGreaterThan(0);
    expect(throttled.length).toBeLessThanOrEqual(40);
    expect(await logIn('root', PASSWORD)).toBe('ok');
    await expect.poll(() => logIn(name, PASSWORD), { interval: 300 }).toBe('ok');
  });
});

test('roles are inherited, and a dropped one is gone from all who had it', async () => {
  const { admin } = site;
  await admin.command({ createRole: 'base', privileges: [may('find', 'd', 'c')], roles: [{ role: 'read', db: 'e' }] });
  const user = await newUser(site, { roles: ['base'] });
  const find = (database) => outcomeOf(user.db(database).collection('c').findOne());
  expect([await find('d'), await find('e'), await find('f')]).toEqual(['ok', 'ok', 13]);

  const { authInfo } = await user.db('admin').command({ connectionStatus: 1, showPrivileges: true });
  expect(authInfo.authenticatedUsers).toEqual([{ user: user.name, db: 'admin' }]);
  expect(authInfo.authenticatedUserRoles.map(({ role }) => role)).toEqual([user.name, 'base', 'read']);
  expect(authInfo.authenticatedUserPrivileges).toContainEqual(may('find', 'd', 'c'));
  const { users } = await user.db('admin').command({ usersInfo: user.name, showPrivileges: true });
  expect(users[0].inheritedPrivileges).toEqual(authInfo.authenticatedUserPrivileges);
  const { roles } = await user.db('admin').command({ rolesInfo: 'base', showPrivileges: true });
  expect(roles).toMatchObject([
    { isBuiltin: false, privileges: [may('find', 'd', 'c')], inheritedRoles: [{ role: 'read', db: 'e' }] },
  ]);

  await expect(admin.command({ grantRolesToRole: 'base', roles: [user.name] })).rejects.toThrow(
    'would inherit from itself',
  );
  await admin.command({ dropRole: 'base' });
  await admin.command({ createRole: 'base', privileges: [may('find', 'd', 'c')], roles: [] });
  expect(await find('d')).toBe(13);
});

test('whoever manages the users of one database gains nothing beyond it', async () => {
  await site.root.db('d').command({ createUser: 'boss', pwd: 'p', roles: [{ role: 'root', db: 'admin' }] });
  const d = (await newUser(site, { roles: [{ role: 'userAdmin', db: 'd' }] })).db('d');
  await d.command({ createUser: 'clerk', pwd: 'p', roles: ['read'], customData: { desk: 4 } });
  await d.command({ updateUser: 'clerk', pwd: 'q' });
  expect((await d.command({ usersInfo: 1, filter: { user: 'clerk' } })).users).toMatchObject([
    { customData: { desk: 4 } },
  ]);
  for (const command of [
    { createUser: 'x', pwd: 'p', roles: [{ role: 'root', db: 'admin' }] },
    { grantRolesToUser: 'clerk', roles: [{ role: 'read', db: 'e' }] },
    { createRole: 'x', privileges: [may('find', '')], roles: [] },
    { createRole: 'x', privileges: [{ resource: { anyResource: true }, actions: ['anyAction'] }], roles: [] },
    { updateUser: 'boss', pwd: 'mine' },
    { usersInfo: { forAllDBs: true } },
    { usersInfo: { user: 'root', db: 'admin' } },
  ]) {
    expect(await outcomeOf(d.command(command)), JSON.stringify(command)).toBe(13);
  }
});

test.each([
  [{ createUser: 'root', pwd: 'p', roles: [] }, 51003],
  [{ createUser: 'x', pwd: '', roles: [] }, 2],
  [{ createUser: 'x', pwd: 'x'.repeat(1025), roles: [] }, 2],
  [{ createUser: 'x', pwd: 'a\u0007', roles: [] }, 50692],
  [{ createUser: 'x'.repeat(257), pwd: 'p', roles: [] }, 2],
  [{ createUser: 'x', pwd: 'p', roles: ['nothing'] }, 31],
  [{ createUser: 'x', pwd: 'p', roles: [], customData: { note: 'x'.repeat(200_000) } }, 2],
  [{ createUser: 'x', pwd: 'p', roles: [], mechanisms: ['SCRAM-SHA-1'] }, 115],
  [{ createUser: 'x', pwd: 'p', roles: [], authenticationRestrictions: [{ clientSource: ['127.0.0.1'] }] }, 115],
  [{ usersInfo: 1, showCredentials: true }, 115],
  [{ dropUser: 'x' }, 11],
  [{ revokeRolesFromUser: 'root', roles: ['rooot'] }, 31],
  [{ createRole: 'read', privileges: [], roles: [] }, 2],
  [{ createRole: 'x', privileges: [may('fly', 'd')], roles: [] }, 2],
  [{ createRole: 'x', privileges: [may('find', 'd.c')], roles: [] }, 73],
  [{ dropRole: 'root' }, 49],
])('a bad request about accounts is refused: %#', async (command, code) => {
  expect(await outcomeOf(site.admin.command(command))).toBe(code);
});

test('no password is stored or logged, and no query finds what is stored', async () => {
  const pwd = 'a very telling password';
  await site.admin.command({ createUser: 'told', pwd, roles: [] });
  await logIn(pwd, pwd);
  await site.admin
    .command({ createUser: 'told', pwd, roles: 7 })
    .catch(({ message }) => expect(message).not.toContain(pwd));
  await expect.poll(() => site.node.log).toContain('"subject":"told"');
  expect(site.node.log).not.toContain(pwd);
  expect(filesUnder(site.node.dataDir).filter((path) => readFileSync(path).includes(pwd))).toEqual([]);
  await expect(site.admin.collection('system.users').find().toArray()).rejects.toThrow('use usersInfo');
  expect(await site.admin.listCollections().toArray()).toEqual([]);
});
