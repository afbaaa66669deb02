import { ClientCommand } from '../../cli/client-command.js';
import { requiredArg } from '../../cli/input/flags.js';
import { printable } from '../../cli/output/terminal.js';

export default class ConsumerDrop extends ClientCommand {
  static override summary = "Forget a consumer's position, and stop holding history for it.";
  static override description =
    'A reader that is still running can acknowledge nothing more. The next stream of that name begins anew.';
  static override examples = ['<%= config.bin %> consumer drop search-index'];
  static override args = {
    name: requiredArg('From `consumer list`.'),
  };

  async run(): Promise<{ dropped: string }> {
    const { args, flags } = await this.parse(ConsumerDrop);
    const name = args.name.trim();
    await (await this.admin(flags.uri)).run({ teselaDropConsumer: name });
    this.log(printable(`Dropped the consumer ${name}.`));
    return { dropped: name };
  }
}
