import { formatRole, RIGHTS_FLAGS, requireRights, rolesOf } from '../../cli/access/roles.js';
import type { UserInfo } from '../../cli/access/users.js';
import { Failure } from '../../cli/failure.js';
import { USER_ARGS, USER_FLAGS, UserCommand } from '../../cli/user-command.js';

export default class UserRevoke extends UserCommand {
  static override summary = 'Take back what `user add` or `user grant` gave.';
  static override description =
    "The user's open streams get no event that is written afterwards, unless another of its roles allows it.";
  static override examples = [
    '<%= config.bin %> user revoke cache --watch shop.orders --user admin',
    '<%= config.bin %> user revoke app --role readWrite@shop --user admin',
  ];
  static override args = USER_ARGS;
  static override flags = { ...RIGHTS_FLAGS, ...USER_FLAGS };

  async run(): Promise<UserInfo> {
    const { args, flags } = await this.parse(UserRevoke);
    requireRights(flags);
    const users = await this.users(flags);
    const before = await users.get(args.name);
    const held = before.roles.map(formatRole);
    const revoked = rolesOf(flags).map(formatRole);
    const absent = revoked.find((role) => !held.includes(role));
    if (absent) {
      throw new Failure(
        'failed',
        `${before.user} does not have the role ${absent}, so nothing was changed.`,
        `Its roles are: ${held.join(', ') || 'none'}.`,
      );
    }
    await users.run({ revokeRolesFromUser: before.user, roles: rolesOf(flags) });
    return this.report('Changed', {
      ...before,
      roles: before.roles.filter((role) => !revoked.includes(formatRole(role))),
    });
  }
}
