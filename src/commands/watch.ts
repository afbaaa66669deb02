import { ClientCommand } from '../cli/client-command.js';
import { scopeArg } from '../cli/input/namespace.js';
import { interruptionBySignal } from '../cli/interruption.js';
import { CommandLine } from '../cli/watch/command-line.js';
import { fillBareFlags, WATCH_FLAGS } from '../cli/watch/flags.js';

export default class WatchCommand extends ClientCommand {
  static override summary = 'Follow the changes of a collection, a database or the whole cluster.';
  static override description =
    `Events come in commit order. A terminal shows each as a diff. In a pipe, or with --json, each is one line of Extended JSON that keeps every type and digit. To continue where such a watch stopped, add --resume-after.

With --exec or --to, the events are delivered in batches instead. Each batch is retried until the destination confirms it, and the same command continues where it stopped. A copy in a database begins with the existing documents, unless a flag says where to start.

If the node restarts or fails, the watch reconnects to it or to another host of the URI, and misses nothing.`;
  static override usage = 'watch [NAMESPACE] [FLAGS]';
  static override examples = [
    { description: 'Follow a collection from now:', command: '<%= config.bin %> watch shop.orders' },
    { description: 'Continue where that stopped:', command: '<%= config.bin %> watch shop.orders --resume-after' },
    {
      description: 'Print the last hour, and stop:',
      command: '<%= config.bin %> watch shop.orders --since 1h --until now',
    },
    {
      description: 'Only large orders:',
      command: `<%= config.bin %> watch shop.orders --match '{"total": {"$gt": 100}}'`,
    },
    {
      description: 'A table of the open orders that keeps itself current:',
      command: `<%= config.bin %> watch shop.orders --live '{"status": "open"}'`,
    },
    {
      description: 'Feed a program, with a command that is safe to run again:',
      command: '<%= config.bin %> watch shop --from-oldest --checkpoint indexer.json --exec ./indexer',
    },
    {
      description:
        'Send signed webhooks. If you run this command twice, the second waits, and takes over when the first stops:',
      command: '<%= config.bin %> watch shop --consumer hooks --to https://example.com/hook --secret-file hook.secret',
    },
    {
      description: 'Keep a table in PostgreSQL for each collection, exactly in step:',
      command: '<%= config.bin %> watch shop --snapshot --to postgres://app@localhost/reports',
    },
    {
      description: 'Keep each event in a file exactly once, however often this is killed and run again:',
      command: '<%= config.bin %> watch shop.orders --from-oldest --output orders.jsonl',
    },
    {
      description: 'Copy a collection and then follow it, as one of four workers whose positions the cluster keeps:',
      command: '<%= config.bin %> watch shop.orders --snapshot --partition 0/4 --consumer indexer-0 --exec ./indexer',
    },
  ];
  static override args = {
    namespace: scopeArg({ description: 'A database, or database.collection. Without it, the whole cluster.' }),
  };
  static override flags = WATCH_FLAGS;

  async run(): Promise<void> {
    const { args, flags } = await this.parse(WatchCommand, fillBareFlags(this.argv));
    // A live query begins with a snapshot, and starts and restarts as one does.
    if (flags.live) flags.snapshot = true;
    const interruption = interruptionBySignal();
    const line = new CommandLine(this.words, { ...flags });
    // A copy would otherwise lack every document that has not changed since the watch began.
    if (flags.to && flags.to.kind !== 'webhook' && !line.namesStart) flags.snapshot = true;
    if (flags.to?.isExposed) process.title = line.text;
    const isPrinting = !flags.output && !flags.exec && !flags.to;
    const { watch } = await import('../cli/watch/watch.js');
    await watch({
      scope: args.namespace ?? {},
      flags,
      line,
      dataDir: this.config.dataDir,
      isForReading: isPrinting && this.isForReading,
      interruption,
      note: this.note,
      warn: (message) => this.warn(message),
    });
  }
}
