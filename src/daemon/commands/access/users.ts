import { randomUUID } from 'node:crypto';
import type { Fields } from '../../../engine/base/bson/document.js';
import { CommandError, unsupported } from '../../../engine/base/errors.js';
import { type AccountId, describeAccount, homeOf, nameOf, type User } from '../../../engine/storage/access/account.js';
import type { AccountTable } from '../../../engine/storage/access/account-table.js';
import {
  type Action,
  databaseTarget,
  EVERY_DATABASE,
  type Need,
  needs,
} from '../../../engine/storage/access/actions.js';
import { onDatabase } from '../../access/privileges.js';
import { createVerifier, MECHANISM } from '../../access/scram.js';
import type { Request, WireCommand } from '../../requests/request.js';
import { changeAccounts, checkHome, isSelf, onHomesOf, withoutRoles } from './changing.js';
import { readRoles, readSomeRoles, refuseRestrictions, subjectOf } from './notation.js';

export const createUser: WireCommand = {
  privileges: (request) => [...onDatabase('createUser')(request), ...onHomesOf('grantRole', readRoles(request))],
  holdsSecrets: true,
  async run(request) {
    const { fields } = request;
    checkHome(request);
    const id = subjectOf(request, 'user');
    const { roles = fields.missing('roles'), verifier = fields.missing('pwd'), customData } = await readUser(request);
    await changeAccounts(request, (accounts) => {
      if (accounts.user(id)) throw new CommandError(51003, `User "${describeAccount(id)}" already exists`);
      return { kind: 'putUser', user: { id, uuid: randomUUID().replaceAll('-', ''), roles, verifier, customData } };
    });
    return {};
  },
};

export const updateUser: WireCommand = {
  privileges(request) {
    const { fields } = request;
    const roles = readRoles(request);
    return [
      ...(fields.value('pwd') === undefined ? [] : needsToEdit(request, 'changePassword', 'changeOwnPassword')),
      ...(fields.value('customData') === undefined
        ? []
        : needsToEdit(request, 'changeCustomData', 'changeOwnCustomData')),
      // Setting the roles takes away whichever it had.
      ...(roles ? [...needs(EVERY_DATABASE, 'revokeRole'), ...onHomesOf('grantRole', roles)] : []),
    ];
  },
  holdsSecrets: true,
  async run(request) {
    const { roles, verifier, customData } = await readUser(request);
    if (!roles && !verifier && !customData) {
      throw new CommandError('BadValue', 'Must specify at least one field to update in updateUser');
    }
    return editUser(request, (user) => ({
      roles: roles ?? user.roles,
      verifier: verifier ?? user.verifier,
      customData: customData ?? user.customData,
    }));
  },
};

export const grantRolesToUser: WireCommand = {
  privileges: (request) => onHomesOf('grantRole', readSomeRoles(request)),
  run(request) {
    const granted = readSomeRoles(request);
    return editUser(request, ({ roles }) => ({ roles: [...new Set([...roles, ...granted])] }));
  },
};

export const revokeRolesFromUser: WireCommand = {
  privileges: (request) => onHomesOf('revokeRole', readSomeRoles(request)),
  run(request) {
    const revoked = readSomeRoles(request);
    return editUser(request, ({ roles }, accounts) => ({ roles: withoutRoles(accounts, roles, revoked) }));
  },
};

export const dropUser: WireCommand = {
  privileges: onDatabase('dropUser'),
  async run(request) {
    await changeAccounts(request, (accounts) => {
      const { id } = existingUser(accounts, subjectOf(request, 'user'));
      return { kind: 'dropUsers', database: homeOf(id), name: nameOf(id) };
    });
    return {};
  },
};

export const dropAllUsersFromDatabase: WireCommand = {
  privileges: onDatabase('dropUser'),
  async run(request) {
    const { database } = request;
    let n = 0;
    await changeAccounts(request, (accounts) => {
      n = accounts.users(database).length;
      return { kind: 'dropUsers', database };
    });
    return { n };
  },
};

/** To know a user's password is to hold its roles, so this takes the action wherever those are defined. */
function needsToEdit(request: Request, action: Action, ownAction: Action): Need[] {
  const id = subjectOf(request, 'user');
  const home = databaseTarget(request.database);
  if (isSelf(request, id) && request.grants.allows(ownAction, home)) return needs(home, ownAction);
  return [...needs(home, action), ...onHomesOf(action, request.core.state.accounts.user(id)?.roles)];
}

async function readUser(request: Request) {
  const { fields } = request;
  const [password, customData, roles] = [fields.string('pwd'), fields.document('customData'), readRoles(request)];
  if (fields.array('mechanisms')?.some((mechanism) => mechanism !== MECHANISM)) {
    throw unsupported(`any mechanism but ${MECHANISM}`);
  }
  if (fields.flag('digestPassword') === false) throw unsupported(`digestPassword: false, which ${MECHANISM} rules out`);
  refuseRestrictions(request);
  fields.finish();
  return { roles, customData, verifier: password === undefined ? undefined : await createVerifier(password) };
}

async function editUser(
  request: Request,
  edit: (user: User, accounts: AccountTable) => Partial<User>,
): Promise<Fields> {
  await changeAccounts(request, (accounts) => {
    const user = existingUser(accounts, subjectOf(request, 'user'));
    return { kind: 'putUser', user: { ...user, ...edit(user, accounts) } };
  });
  return {};
}

function existingUser(accounts: AccountTable, id: AccountId): User {
  const user = accounts.user(id);
  if (user) return user;
  throw new CommandError('UserNotFound', `User '${describeAccount(id)}' not found`);
}
