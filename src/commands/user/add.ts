import { RIGHTS_FLAGS, rolesOf } from '../../cli/access/roles.js';
import type { UserInfo } from '../../cli/access/users.js';
import {
  NEW_PASSWORD_FLAGS,
  readNewPassword,
  STRAY_PASSWORD_ARGS,
  USER_ARGS,
  USER_FLAGS,
  UserCommand,
} from '../../cli/user-command.js';

export default class UserAdd extends UserCommand {
  static override summary = 'Add a user.';
  static override description =
    'Once the first user exists, every connection must log in. That user must be able to manage users, so it gets the role root unless you name other roles.';
  static override examples = [
    { description: 'The first user:', command: '<%= config.bin %> user add admin' },
    {
      description: 'One who may watch a collection:',
      command: '<%= config.bin %> user add cache --watch shop.orders --user admin',
    },
    {
      description: 'An application:',
      command: '<%= config.bin %> user add app --role readWrite@shop --new-password-file app.secret --user admin',
    },
  ];
  static override args = { ...USER_ARGS, ...STRAY_PASSWORD_ARGS };
  static override flags = { ...RIGHTS_FLAGS, ...NEW_PASSWORD_FLAGS, ...USER_FLAGS };

  async run(): Promise<UserInfo> {
    const { args, flags } = await this.parse(UserAdd);
    const users = await this.users(flags);
    const isFirst = await users.areNone();
    const pwd = await readNewPassword(args.name, flags['new-password-file']);
    const roles =
      isFirst && rolesOf(flags).length === 0 ? [{ role: 'root', db: 'admin' }] : await users.prepareRoles(flags);
    await users.run({ createUser: args.name, pwd, roles });
    if (isFirst) this.note('From now on every connection must log in. Give commands --user, or set TESELA_USER.');
    return this.report('Added', { user: args.name, db: users.db, roles });
  }
}
