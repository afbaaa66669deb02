import { formatRole } from '../../cli/access/roles.js';
import type { UserInfo } from '../../cli/access/users.js';
import { USER_FLAGS, UserCommand } from '../../cli/user-command.js';

export default class UserList extends UserCommand {
  static override summary = 'List the users and their roles.';
  static override description = 'The list has the users of every database, unless --db names one.';
  static override examples = ['<%= config.bin %> user list --user admin'];
  static override flags = USER_FLAGS;

  async run(): Promise<{ users: UserInfo[] }> {
    const { flags } = await this.parse(UserList);
    const users = await (await this.users(flags)).list(flags.db === undefined ? undefined : 1);
    if (users.length === 0 && flags.db === undefined) this.note('There are no users, so nobody has to log in.');
    await this.table(users, {
      user: ({ user }) => user,
      database: ({ db }) => db,
      roles: ({ roles }) => roles.map(formatRole).join(','),
    });
    return { users };
  }
}
