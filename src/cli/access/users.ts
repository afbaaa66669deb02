import type { Document, MongoClient } from 'mongodb';
import { COMMAND_TIMEOUT_MS } from '../admin/admin.js';
import { Failure, SERVER_CODE, serverCodeOf } from '../failure.js';
import { type Rights, type RoleName, rolesOf, watchRoleOf } from './roles.js';

export interface UserInfo {
  readonly user: string;
  readonly db: string;
  readonly roles: readonly RoleName[];
}

/** Lists the users of a cluster, and changes those of one database. */
export class Users {
  constructor(
    private readonly client: MongoClient,
    readonly db: string,
  ) {}

  async list(selection: Document | number = { forAllDBs: true }): Promise<UserInfo[]> {
    const { users } = await this.run({ usersInfo: selection });
    return (users as UserInfo[]).map(({ user, db, roles }) => ({ user, db, roles }));
  }

  /** A refusal to list them shows that there are some, since a cluster without users refuses nobody. */
  async areNone(): Promise<boolean> {
    try {
      return (await this.list()).length === 0;
    } catch (error) {
      if (serverCodeOf(error) === SERVER_CODE.Unauthorized) return false;
      throw error;
    }
  }

  async get(user: string): Promise<UserInfo> {
    const [found] = await this.list({ user, db: this.db });
    if (found) return found;
    throw new Failure('failed', `The database ${this.db} has no user "${user}".`, '`tesela user list` shows them all.');
  }

  /** The roles that give these rights, all of which exist once this returns. */
  async prepareRoles(rights: Rights): Promise<RoleName[]> {
    for (const scope of rights.watch ?? []) {
      const resource = { db: scope.database ?? '', collection: scope.collection ?? '' };
      const privileges = [{ resource, actions: ['changeStream', 'find'] }];
      await this.run({ createRole: watchRoleOf(scope).role, privileges, roles: [] }, 'admin').catch((error) => {
        if (serverCodeOf(error) !== SERVER_CODE.RoleExists) throw error;
      });
    }
    return rolesOf(rights);
  }

  run(command: Document, db = this.db): Promise<Document> {
    return this.client.db(db).command(command, { timeoutMS: COMMAND_TIMEOUT_MS });
  }
}
