import { CONSUMER_COLUMNS, listConsumers, toConsumerResult } from '../../cli/admin/consumers.js';
import { ClientCommand } from '../../cli/client-command.js';

export default class ConsumerList extends ClientCommand {
  static override summary = 'List the consumers, which are stream positions that the cluster keeps by name.';
  static override description =
    `Lag is the age of the position that a consumer last saved. Headroom is how long it could stay there before the cluster deletes changes that it has not read.

A consumer is "following" while a program reads it, "copying" while that program gets its snapshot, and "disconnected" when none does. It is "unconfirmed" after a restore, and "lost" once changes that it had not read were deleted. In those two states, move it with \`tesela consumer seek\`, or drop it.`;
  static override examples = ['<%= config.bin %> consumer list', '<%= config.bin %> consumer list --json'];

  async run(): Promise<object> {
    const { flags } = await this.parse(ConsumerList);
    const consumers = await listConsumers(await this.admin(flags.uri));
    await this.table(consumers, CONSUMER_COLUMNS);
    if (consumers.length === 0 && process.stdout.isTTY) this.log('There is no consumer.');
    return { consumers: consumers.map(toConsumerResult) };
  }
}
