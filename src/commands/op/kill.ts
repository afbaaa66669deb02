import { ClientCommand } from '../../cli/client-command.js';
import { Failure } from '../../cli/failure.js';
import { requiredArg } from '../../cli/input/flags.js';
import { unquote } from '../../cli/units.js';

export default class OpKill extends ClientCommand {
  static override summary = 'Stop a running command, on whichever node it is.';
  static override description =
    'Its client gets the error Interrupted, which drivers do not retry. What a write has already committed stays.';
  static override examples = ['<%= config.bin %> op kill n2:118'];
  static override args = {
    id: requiredArg("The command's id, as `tesela op list` shows it."),
  };

  async run(): Promise<{ killed: string }> {
    const { args, flags } = await this.parse(OpKill);
    const id = unquote(args.id).toLowerCase();
    if (!/^\w+:\d{1,15}$/.test(id)) {
      throw new Failure(
        'usage',
        `"${args.id}" is not the id of a command.`,
        '`tesela op list` shows ids, such as n2:118.',
      );
    }
    const { info } = await (await this.admin(flags.uri)).run({ killOp: 1, op: id });
    if (info === 'no such op') throw new Failure('failed', `The command ${id} is not running.`, 'It may have ended.');
    this.log(`Killed the command ${id}.`);
    return { killed: id };
  }
}
