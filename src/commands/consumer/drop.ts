import { ClientCommand } from '../../cli/client-command.js';
import { requiredArg } from '../../cli/input/flags.js';
import { printable } from '../../cli/output/terminal.js';

export default class ConsumerDrop extends ClientCommand {
  static override summary = "Forget a consumer's position, and stop holding history for it.";
  static override description =
    'A program that is still reading as this consumer can no longer save its position. The next stream that uses the name starts as a new consumer.';
  static override examples = ['<%= config.bin %> consumer drop search-index'];
  static override args = {
    name: requiredArg("The consumer's name, as `tesela consumer list` shows it."),
  };

  async run(): Promise<{ dropped: string }> {
    const { args, flags } = await this.parse(ConsumerDrop);
    const name = args.name.trim();
    await (await this.admin(flags.uri)).run({ teselaDropConsumer: name });
    this.log(printable(`Dropped the consumer ${name}.`));
    return { dropped: name };
  }
}
