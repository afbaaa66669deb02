import type { Fields } from '../../../engine/base/bson/document.js';
import { CommandError } from '../../../engine/base/errors.js';
import { databaseOf } from '../../../engine/base/namespace.js';
import {
  type AccountId,
  describeAccount,
  homeOf,
  nameOf,
  type Privilege,
  type Role,
} from '../../../engine/storage/access/account.js';
import type { AccountTable } from '../../../engine/storage/access/account-table.js';
import {
  type Action,
  databaseTarget,
  EVERY_DATABASE,
  type Need,
  needs,
} from '../../../engine/storage/access/actions.js';
import { builtInRole } from '../../../engine/storage/access/built-in-roles.js';
import { Grants } from '../../../engine/storage/access/grants.js';
import { checkRolesExist } from '../../../engine/storage/access/rules.js';
import { onDatabase } from '../../access/privileges.js';
import type { Request, WireCommand } from '../../requests/request.js';
import { changeAccounts, checkHome, onHomesOf, withoutRoles } from './changing.js';
import { readPrivileges, readRoles, readSomeRoles, refuseRestrictions, subjectOf } from './notation.js';

export const createRole: WireCommand = {
  privileges: (request) => [...onDatabase('createRole')(request), ...needsToDefine(request)],
  async run(request) {
    const { fields } = request;
    checkHome(request);
    refuseRestrictions(request);
    const id = subjectOf(request, 'role');
    const roles = readRoles(request) ?? fields.missing('roles');
    const privileges = readPrivileges(request) ?? fields.missing('privileges');
    if (builtInRole(id))
      throw new CommandError('BadValue', 'Cannot create roles with the same name as a built-in role');
    await changeAccounts(request, (accounts) => {
      if (accounts.role(id)) throw new CommandError(51002, `Role "${describeAccount(id)}" already exists`);
      return { kind: 'putRole', role: { id, roles, privileges } };
    });
    return {};
  },
};

export const updateRole: WireCommand = {
  // It takes away whatever the role had.
  privileges: (request) => [...needs(EVERY_DATABASE, 'revokeRole'), ...needsToDefine(request)],
  run(request) {
    refuseRestrictions(request);
    const [roles, privileges] = [readRoles(request), readPrivileges(request)];
    if (!roles && !privileges)
      throw new CommandError('BadValue', 'Must specify at least one field to update in updateRole');
    return editRole(request, (role) => ({ roles: roles ?? role.roles, privileges: privileges ?? role.privileges }));
  },
};

export const grantRolesToRole: WireCommand = {
  privileges: (request) => onHomesOf('grantRole', readSomeRoles(request)),
  run(request) {
    const granted = readSomeRoles(request);
    return editRole(request, ({ roles }) => ({ roles: [...new Set([...roles, ...granted])] }));
  },
};

export const revokeRolesFromRole: WireCommand = {
  privileges: (request) => onHomesOf('revokeRole', readSomeRoles(request)),
  run(request) {
    const revoked = readSomeRoles(request);
    return editRole(request, ({ roles }, accounts) => ({ roles: withoutRoles(accounts, roles, revoked) }));
  },
};

export const grantPrivilegesToRole: WireCommand = {
  privileges: (request) => onResourcesOf('grantRole', readSomePrivileges(request)),
  run(request) {
    const granted = readSomePrivileges(request);
    return editRole(request, ({ privileges }) => ({ privileges: new Grants([...privileges, ...granted]).privileges }));
  },
};

export const revokePrivilegesFromRole: WireCommand = {
  privileges: (request) => onResourcesOf('revokeRole', readSomePrivileges(request)),
  run(request) {
    const revoked = new Map(readSomePrivileges(request).map(({ resource, actions }) => [resource, actions]));
    const reduce = ({ resource, actions }: Privilege): Privilege => ({
      resource,
      actions: actions.filter((action) => !revoked.get(resource)?.includes(action)),
    });
    return editRole(request, ({ privileges }) => ({ privileges: new Grants(privileges.map(reduce)).privileges }));
  },
};

export const dropRole: WireCommand = {
  privileges: onDatabase('dropRole'),
  async run(request) {
    await changeAccounts(request, (accounts) => {
      const { id } = customRole(accounts, subjectOf(request, 'role'));
      return { kind: 'dropRoles', database: homeOf(id), name: nameOf(id) };
    });
    return {};
  },
};

export const dropAllRolesFromDatabase: WireCommand = {
  privileges: onDatabase('dropRole'),
  async run(request) {
    const { database } = request;
    let n = 0;
    await changeAccounts(request, (accounts) => {
      n = accounts.customRoles(database).length;
      return { kind: 'dropRoles', database };
    });
    return { n };
  },
};

const needsToDefine = (request: Request): Need[] => [
  ...onHomesOf('grantRole', readRoles(request)),
  ...onResourcesOf('grantRole', readPrivileges(request)),
];

/** A resource that is not within one database is for `admin` to give. */
const onResourcesOf = (action: Action, privileges: readonly Privilege[] = []): Need[] =>
  privileges.flatMap(({ resource }) =>
    needs(databaseTarget(resource.indexOf('.') > 0 ? databaseOf(resource) : 'admin'), action),
  );

function readSomePrivileges(request: Request): Privilege[] {
  const privileges = readPrivileges(request);
  if (privileges?.length) return privileges;
  throw new CommandError('BadValue', `${request.name} command requires a non-empty "privileges" array`);
}

async function editRole(
  request: Request,
  edit: (role: Role, accounts: AccountTable) => Partial<Role>,
): Promise<Fields> {
  await changeAccounts(request, (accounts) => {
    const role = customRole(accounts, subjectOf(request, 'role'));
    return { kind: 'putRole', role: { ...role, ...edit(role, accounts) } };
  });
  return {};
}

function customRole(accounts: AccountTable, id: AccountId): Role {
  checkRolesExist(accounts, [id]);
  if (!builtInRole(id)) return accounts.role(id) as Role;
  throw new CommandError('InvalidRoleModification', `${describeAccount(id)} is a built-in role and cannot be modified`);
}
