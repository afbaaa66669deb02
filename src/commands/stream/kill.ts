import { ClientCommand } from '../../cli/client-command.js';
import { requiredArg } from '../../cli/input/flags.js';
import { printable } from '../../cli/output/terminal.js';
import { unquote } from '../../cli/units.js';

export default class StreamKill extends ClientCommand {
  static override summary = 'End an open change stream, on whichever node it is.';
  static override description =
    'Its client gets the error CursorKilled, after which drivers do not resume by themselves. Its resume tokens still work.';
  static override examples = ['<%= config.bin %> stream kill n1-5f3a09c2'];
  static override args = {
    id: requiredArg("The stream's id, as `tesela stream list` shows it."),
  };

  async run(): Promise<{ killed: string }> {
    const { args, flags } = await this.parse(StreamKill);
    const id = unquote(args.id).toLowerCase();
    await (await this.admin(flags.uri)).run({ teselaKillStream: id });
    this.log(printable(`Killed the stream ${id}.`));
    return { killed: id };
  }
}
