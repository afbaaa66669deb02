import { encode } from '../../base/codec.js';
import { CommandError } from '../../base/errors.js';
import { ACCOUNT_BYTES_MAX, ACCOUNTS_MAX } from '../../base/limits.js';
import { type AccountChange, type AccountId, describeAccount, homeOf, type Role, type User } from './account.js';
import type { AccountTable } from './account-table.js';
import { databaseTarget } from './actions.js';

/** Throws unless the accounts would be sound after the change. */
export function checkChange(before: AccountTable, change: AccountChange): void {
  const after = before.after(change);
  if (change.kind === 'putUser') checkAccount(after, change.user);
  if (change.kind === 'putRole') {
    checkAccount(after, change.role);
    checkRole(after, change.role);
  }
  if ((before.hasUsers || after.hasUsers) && !after.users().some((user) => managesUsers(after, user))) {
    throw new CommandError(
      'IllegalOperation',
      before.hasUsers
        ? 'That would leave nobody who can manage users. Give another user the role root or userAdminAnyDatabase first.'
        : 'The first user must be able to manage users. Give it the role root or userAdminAnyDatabase, of the database admin.',
    );
  }
}

/** Whoever may do this on `admin` can make a user with any role. */
function managesUsers(accounts: AccountTable, { roles }: User): boolean {
  const grants = accounts.grantsOf(roles);
  return grants.allows('createUser', databaseTarget('admin')) && grants.allows('grantRole', databaseTarget('admin'));
}

export function checkRolesExist(accounts: AccountTable, roles: readonly AccountId[]): void {
  const unknown = roles.find((role) => !accounts.role(role));
  if (unknown) throw new CommandError('RoleNotFound', `Could not find role: ${describeAccount(unknown)}`);
}

function checkAccount(accounts: AccountTable, account: User | Role): void {
  checkRolesExist(accounts, account.roles);
  if (accounts.size > ACCOUNTS_MAX) {
    throw new CommandError('OperationFailed', `There are ${ACCOUNTS_MAX} users and roles, which is the limit`);
  }
  if (encode(account).length > ACCOUNT_BYTES_MAX) {
    throw new CommandError(
      'BadValue',
      `${describeAccount(account.id)} would exceed the limit of ${ACCOUNT_BYTES_MAX} bytes for a user or a role`,
    );
  }
}

/** Whoever manages one database can grant its roles, so these must not reach beyond it. */
function checkRole(accounts: AccountTable, { id, roles, privileges }: Role): void {
  const database = homeOf(id);
  if (accounts.withInherited(roles).some((inherited) => inherited.id === id)) {
    throw new CommandError('InvalidRoleModification', `${describeAccount(id)} would inherit from itself`);
  }
  const staysHome =
    roles.every((role) => homeOf(role) === database) &&
    privileges.every(({ resource }) => resource.startsWith(databaseTarget(database)));
  if (database !== 'admin' && !staysHome) {
    throw new CommandError(
      'InvalidRoleModification',
      `Roles on the '${database}' database cannot be granted roles or privileges that target other databases or the cluster`,
    );
  }
}
