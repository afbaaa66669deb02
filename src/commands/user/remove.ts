import { printable } from '../../cli/output/terminal.js';
import { USER_ARGS, USER_FLAGS, UserCommand } from '../../cli/user-command.js';

export default class UserRemove extends UserCommand {
  static override summary = 'Remove a user.';
  static override description =
    'Its open connections and streams are refused from then on. The last user who can manage users cannot be removed.';
  static override examples = ['<%= config.bin %> user remove cache --user admin'];
  static override args = USER_ARGS;
  static override flags = USER_FLAGS;

  async run(): Promise<{ removed: string; db: string }> {
    const { args, flags } = await this.parse(UserRemove);
    const users = await this.users(flags);
    await users.run({ dropUser: args.name });
    this.log(printable(`Removed ${args.name}.`));
    return { removed: args.name, db: users.db };
  }
}
