import { Doc } from '../../../engine/base/bson/document.js';
import { isNumeric } from '../../../engine/base/bson/numbers.js';
import { isArray } from '../../../engine/base/bson/value.js';
import { type AccountId, homeOf, nameOf, type Role } from '../../../engine/storage/access/account.js';
import type { AccountTable } from '../../../engine/storage/access/account-table.js';
import { builtInRole, builtInRoleIds } from '../../../engine/storage/access/built-in-roles.js';
import { Grants } from '../../../engine/storage/access/grants.js';
import { onDatabase } from '../../access/privileges.js';
import type { Request, WireCommand } from '../../requests/request.js';
import { onHomesOf } from './changing.js';
import { privilegeDocuments, readId, roleDocuments } from './notation.js';

/** Undefined for all the roles of the database. */
function namedRoles({ argument, database }: Request): AccountId[] | undefined {
  if (isNumeric(argument)) return undefined;
  return (isArray(argument) ? argument : [argument]).map((role) => readId(role, 'role', database));
}

export const rolesInfo: WireCommand = {
  privileges(request) {
    const { core, gateway, connection } = request;
    const ids = namedRoles(request);
    if (!ids) return onDatabase('viewRole')(request);
    const held = core.state.accounts.withInherited(gateway.guard.userOf(connection)?.roles ?? []);
    return onHomesOf(
      'viewRole',
      ids.filter((id) => !held.some((role) => role.id === id)),
    );
  },
  async run(request) {
    const { fields, database, core, operation } = request;
    const showsPrivileges = fields.flag('showPrivileges') ?? false;
    const builtIn = fields.flag('showBuiltinRoles') ? builtInRoleIds(database) : [];
    const authenticationRestrictions = fields.flag('showAuthenticationRestrictions') ? [] : undefined;
    fields.finish();
    await operation.wait(core.barrier());
    const { accounts } = core.state;
    const ids = namedRoles(request) ?? [...accounts.customRoles(database).map(({ id }) => id), ...builtIn];
    return {
      roles: ids
        .flatMap((id) => accounts.role(id) ?? [])
        .map((role) => Doc.from({ ...describe(accounts, role, showsPrivileges), authenticationRestrictions })),
    };
  },
};

function describe(accounts: AccountTable, role: Role, showsPrivileges: boolean) {
  const inherited = accounts.withInherited(role.roles);
  return {
    _id: role.id,
    role: nameOf(role.id),
    db: homeOf(role.id),
    isBuiltin: builtInRole(role.id) !== undefined,
    roles: roleDocuments(role.roles),
    inheritedRoles: roleDocuments(inherited.map(({ id }) => id)),
    privileges: showsPrivileges ? privilegeDocuments(Grants.of([role])) : undefined,
    inheritedPrivileges: showsPrivileges ? privilegeDocuments(Grants.of([role, ...inherited])) : undefined,
  };
}
