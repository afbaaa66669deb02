import { Flags } from '@oclif/core';
import { type SeekTarget, seekConsumer, toConsumerResult } from '../../cli/admin/consumers.js';
import { ClientCommand } from '../../cli/client-command.js';
import { parseMoment } from '../../cli/events/moment.js';
import { findToken } from '../../cli/events/token.js';
import { requiredArg } from '../../cli/input/flags.js';
import { printable } from '../../cli/output/terminal.js';
import { formatTime, unquote } from '../../cli/units.js';

async function parseSeekTarget(text: string): Promise<SeekTarget> {
  const word = unquote(text).toLowerCase();
  if (word === 'stored' || word === 'now') return word;
  const token = findToken(text);
  return token ? { token } : parseMoment(text, Date.now());
}

export default class ConsumerSeek extends ClientCommand {
  static override summary = 'Move a consumer back to deliver changes again, or forward to skip them.';
  static override description =
    `Given a token, the consumer continues after it. Given a time, it continues with the first change of that second. A watch that is delivering with --exec or --to moves at once. Any other reader gets an error, and continues from the new position when it is started again.

After a restore or a recovery, a consumer cannot be read until you have moved it. To keep the position that it has, use --to stored.`;
  static override examples = [
    { description: 'Deliver the last hour again:', command: '<%= config.bin %> consumer seek search-index --to 1h' },
    { description: 'Skip the backlog:', command: '<%= config.bin %> consumer seek search-index --to now' },
    { description: 'Go on after a restore:', command: '<%= config.bin %> consumer seek search-index --to stored' },
  ];
  static override args = {
    name: requiredArg("The consumer's name, as `tesela consumer list` shows it."),
  };
  static override flags = {
    to: Flags.custom<SeekTarget>({ parse: parseSeekTarget })({
      summary: 'A time (now, 10m for ten minutes ago, 2026-03-01T09:30Z), a token or an event, or "stored".',
      helpValue: 'TIME|TOKEN|stored',
      required: true,
    }),
  };

  async run(): Promise<object> {
    const { args, flags } = await this.parse(ConsumerSeek);
    const consumer = await seekConsumer(await this.admin(flags.uri), args.name.trim(), flags.to);
    this.log(printable(`The consumer ${consumer.name} goes on from ${formatTime(consumer.position.t)}.`));
    return toConsumerResult(consumer);
  }
}
