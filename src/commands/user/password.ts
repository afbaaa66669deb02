import { printable } from '../../cli/output/terminal.js';
import {
  NEW_PASSWORD_FLAGS,
  readNewPassword,
  STRAY_PASSWORD_ARGS,
  USER_ARGS,
  USER_FLAGS,
  UserCommand,
} from '../../cli/user-command.js';

export default class UserPassword extends UserCommand {
  static override summary = "Change a user's password.";
  static override description = 'Connections that have already logged in stay open.';
  static override examples = [
    '<%= config.bin %> user password app --user admin',
    {
      description: "Get back in, on a node's own machine:",
      command: '<%= config.bin %> user password admin --data-dir /var/lib/tesela',
    },
  ];
  static override args = { ...USER_ARGS, ...STRAY_PASSWORD_ARGS };
  static override flags = { ...NEW_PASSWORD_FLAGS, ...USER_FLAGS };

  async run(): Promise<{ user: string; db: string }> {
    const { args, flags } = await this.parse(UserPassword);
    const users = await this.users(flags);
    await users.run({ updateUser: args.name, pwd: await readNewPassword(args.name, flags['new-password-file']) });
    this.log(printable(`Changed the password of ${args.name}.`));
    return { user: args.name, db: users.db };
  }
}
