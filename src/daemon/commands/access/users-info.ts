import { Doc } from '../../../engine/base/bson/document.js';
import { isNumeric } from '../../../engine/base/bson/numbers.js';
import { isArray } from '../../../engine/base/bson/value.js';
import { PLAIN_ENVIRONMENT } from '../../../engine/query/environment.js';
import { compileFilter } from '../../../engine/query/match/compile.js';
import { type AccountId, homeOf, nameOf, type User } from '../../../engine/storage/access/account.js';
import type { AccountTable } from '../../../engine/storage/access/account-table.js';
import { databaseTarget, EVERY_DATABASE, needs } from '../../../engine/storage/access/actions.js';
import { Grants } from '../../../engine/storage/access/grants.js';
import { uuidValue } from '../../../engine/storage/history/events/encoder.js';
import { MECHANISM } from '../../access/scram.js';
import type { Request, WireCommand } from '../../requests/request.js';
import { isSelf, onHomesOf } from './changing.js';
import { privilegeDocuments, readId, roleDocuments } from './notation.js';

/** Users by name, or all those of one database or of every one. */
function selectionOf({ argument, database }: Request): { ids?: AccountId[]; database?: string } {
  if (argument instanceof Doc && argument.get('forAllDBs')) return {};
  if (isNumeric(argument)) return { database };
  return { ids: (isArray(argument) ? argument : [argument]).map((user) => readId(user, 'user', database)) };
}

export const usersInfo: WireCommand = {
  privileges(request) {
    const { ids, database } = selectionOf(request);
    if (!ids) return needs(database ? databaseTarget(database) : EVERY_DATABASE, 'viewUser');
    return onHomesOf(
      'viewUser',
      ids.filter((id) => !isSelf(request, id)),
    );
  },
  async run(request) {
    const { fields, core, operation } = request;
    const { ids, database } = selectionOf(request);
    const matches = compileFilter(fields.document('filter') ?? Doc.EMPTY, PLAIN_ENVIRONMENT);
    const shows = {
      privileges: fields.flag('showPrivileges'),
      customData: fields.flag('showCustomData') ?? true,
      restrictions: fields.flag('showAuthenticationRestrictions'),
    };
    fields.refuse('showCredentials');
    fields.finish();
    await operation.wait(core.barrier());
    const { accounts } = core.state;
    const users = ids?.flatMap((id) => accounts.user(id) ?? []) ?? accounts.users(database);
    return { users: users.map((user) => describe(accounts, user, shows)).filter((user) => matches(user)) };
  },
};

function describe(
  accounts: AccountTable,
  { id, uuid, roles, customData }: User,
  shows: Record<'privileges' | 'customData' | 'restrictions', boolean | undefined>,
): Doc {
  const inherited = shows.privileges ? accounts.withInherited(roles) : undefined;
  return Doc.from({
    _id: id,
    userId: uuidValue(Buffer.from(uuid, 'hex')),
    user: nameOf(id),
    db: homeOf(id),
    customData: shows.customData ? customData : undefined,
    roles: roleDocuments(roles),
    mechanisms: [MECHANISM],
    inheritedRoles: inherited && roleDocuments(inherited.map((role) => role.id)),
    inheritedPrivileges: inherited && privilegeDocuments(Grants.of(inherited)),
    authenticationRestrictions: shows.restrictions ? [] : undefined,
  });
}
