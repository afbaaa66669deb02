import { CommandError } from '../../../engine/base/errors.js';
import { type AccountChange, type AccountId, describeAccount, homeOf } from '../../../engine/storage/access/account.js';
import type { AccountTable } from '../../../engine/storage/access/account-table.js';
import { type Action, databaseTarget, type Need, needs } from '../../../engine/storage/access/actions.js';
import { checkChange, checkRolesExist } from '../../../engine/storage/access/rules.js';
import { isApplied } from '../../../engine/storage/journal/record.js';
import type { Request } from '../../requests/request.js';

// What the commands that change users and roles have in common.

/** A node that takes longer is as good as down, and applies the change before any later write that it serves. */
const SPREAD_MS_MAX = 2000;

/** To grant or revoke a role is an action on the database that defines it. */
export const onHomesOf = (action: Action, ids: readonly AccountId[] = []): Need[] =>
  ids.flatMap((id) => needs(databaseTarget(homeOf(id)), action));

export const isSelf = ({ connection }: Request, id: AccountId): boolean => connection.login?.id === id;

/** A role that does not exist is refused, or a misspelt name would pass for a revocation. */
export function withoutRoles(
  accounts: AccountTable,
  held: readonly AccountId[],
  revoked: readonly AccountId[],
): AccountId[] {
  checkRolesExist(accounts, revoked);
  return held.filter((role) => !revoked.includes(role));
}

export function checkHome({ database }: Request): void {
  if (database !== 'local' && database !== '$external') return;
  throw new CommandError('BadValue', `Cannot create users or roles in the ${database} database`);
}

/**
 * Makes the change that `plan` draws up from the present accounts. If another change comes first, the author's rights
 * are checked and the plan is drawn up again, so two clients cannot both make the first user.
 */
export async function changeAccounts(request: Request, plan: (accounts: AccountTable) => AccountChange): Promise<void> {
  const { core, engine, gateway, connection, operation } = request;
  const { accounts, members } = core.state;
  request.fields.finish();
  await operation.wait(core.barrier());
  for (;;) {
    gateway.guard.confirm(request);
    const change = plan(accounts);
    checkChange(accounts, change);
    const control = { kind: 'accounts', change, replacesVersion: accounts.version } as const;
    if (isApplied(await operation.wait(core.writer.control(control)))) break;
  }
  const { name: command, database, argument } = request;
  const by = connection.login && describeAccount(connection.login.id);
  const subject = typeof argument === 'string' ? argument : undefined;
  core.log.info({ command, database, subject, by, address: connection.address }, 'changed users or roles');
  const liveCount = members.list().filter((member) => members.isLive(member)).length;
  if (liveCount > 1) await engine.membership.awaitApplied(liveCount, SPREAD_MS_MAX);
}
