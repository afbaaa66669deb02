import { listStreams, STREAM_COLUMNS, toStreamResult } from '../../cli/admin/streams.js';
import { ClientCommand } from '../../cli/client-command.js';

export default class StreamList extends ClientCommand {
  static override summary = 'List the open change streams of every node, furthest behind first.';
  static override description = [
    "Lag is the age of a stream's position. Headroom is how long it could stand still before that position falls out of history.",
    'A stream is waiting (caught up), reading (catching up), copying (sending a snapshot), idle (its client is not asking) or standby (another reader has its consumer).',
  ].join('\n\n');
  static override examples = ['<%= config.bin %> stream list', '<%= config.bin %> stream list --json'];

  async run(): Promise<object> {
    const { flags } = await this.parse(StreamList);
    const { streams, total, unreachable } = await listStreams(await this.admin(flags.uri));
    await this.table(streams, STREAM_COLUMNS);
    if (total === 0 && process.stdout.isTTY) this.log('No stream is open.');
    if (total > streams.length) this.note(`These are the ${streams.length} furthest behind, of ${total}.`);
    if (unreachable.length > 0)
      this.warn(`The streams of ${unreachable.join(', ')} are missing from this list, because no answer came.`);
    return { streams: streams.map(toStreamResult), total, unreachable };
  }
}
