import { RIGHTS_FLAGS, requireRights } from '../../cli/access/roles.js';
import type { UserInfo } from '../../cli/access/users.js';
import { USER_ARGS, USER_FLAGS, UserCommand } from '../../cli/user-command.js';

export default class UserGrant extends UserCommand {
  static override summary = 'Let a user watch something, or give it a role.';
  static override description = "It takes effect at once, on the user's open connections too.";
  static override examples = [
    '<%= config.bin %> user grant cache --watch shop.orders --user admin',
    '<%= config.bin %> user grant app --role readWrite@shop --user admin',
  ];
  static override args = USER_ARGS;
  static override flags = { ...RIGHTS_FLAGS, ...USER_FLAGS };

  async run(): Promise<UserInfo> {
    const { args, flags } = await this.parse(UserGrant);
    requireRights(flags);
    const users = await this.users(flags);
    const { user } = await users.get(args.name);
    await users.run({ grantRolesToUser: user, roles: await users.prepareRoles(flags) });
    return this.report('Changed', await users.get(user));
  }
}
