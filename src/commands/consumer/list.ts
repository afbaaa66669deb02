import { CONSUMER_COLUMNS, listConsumers, toConsumerResult } from '../../cli/admin/consumers.js';
import { ClientCommand } from '../../cli/base-command.js';

export default class ConsumerList extends ClientCommand {
  static override summary = 'List the stream positions that the cluster keeps by name.';
  static override description = [
    'Lag is the age of the position that a consumer last acknowledged. Headroom is how much longer history is held for it.',
    'A consumer is following, copying (in its snapshot) or lost (out of history: drop it to begin anew).',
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
