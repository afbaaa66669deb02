import { CONSUMER_COLUMNS, listConsumers, toConsumerResult } from '../../cli/admin/consumers.js';
import { ClientCommand } from '../../cli/client-command.js';

export default class ConsumerList extends ClientCommand {
  static override summary = 'List the stream positions that the cluster keeps by name.';
  static override description = [
    'Lag is the age of the position that a consumer last acknowledged. Headroom is how much longer history is held for it.',
    'A consumer with a reader is following, or copying during its snapshot. One without is disconnected. One that is unconfirmed dates from before a restore, and one that is lost has fallen out of history: seek either, or drop it.',
  ].join('\n\n');
  static override examples = ['<%= config.bin %> consumer list', '<%= config.bin %> consumer list --json'];

  async run(): Promise<object> {
    const { flags } = await this.parse(ConsumerList);
    const consumers = await listConsumers(await this.admin(flags.uri));
    await this.table(consumers, CONSUMER_COLUMNS);
    if (consumers.length === 0 && process.stdout.isTTY) this.log('There is no consumer.');
    return { consumers: consumers.map(toConsumerResult) };
  }
}
