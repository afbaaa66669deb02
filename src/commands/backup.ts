import { ClientCommand } from '../cli/client-command.js';
import { directoryArg } from '../cli/input/flags.js';
import { interruptionBySignal } from '../cli/interruption.js';
import { printable } from '../cli/output/terminal.js';

export default class Backup extends ClientCommand {
  static override summary = 'Copy a running cluster, with its users, settings and history.';
  static override description =
    `The backup is the state of the cluster after one commit, and holds every write that was acknowledged before it began. You can reach the cluster through any node, and all nodes go on serving meanwhile.

The first backup into a directory is a full copy, called the base. Each later one into the same directory adds only the changes since the last, so a timer can run it every minute. If some of those changes have already left the cluster's history, it says so and takes a new base.

The files have checksums, and only their owner can read them. An interrupted backup adds nothing, and leaves the earlier ones as they were.`;
  static override examples = [
    '<%= config.bin %> backup /var/backups/tesela/march',
    '<%= config.bin %> backup nightly --uri mongodb://db1,db2,db3 --json',
  ];
  static override args = {
    dir: directoryArg({
      description: 'A new or empty directory, or one that holds a backup of this cluster.',
      required: true,
    }),
  };

  async run(): Promise<object> {
    const { args, flags } = await this.parse(Backup);
    const interruption = interruptionBySignal();
    const { backUp } = await import('../cli/backup/backup.js');
    const { describeBackup, isIncrement, toBackupResult } = await import('../cli/backup/manifest.js');
    const { note } = this;
    const manifest = await backUp({ uri: flags.uri, directory: args.dir, interruption, note });
    const what = isIncrement(manifest) ? 'Added the changes of' : 'Backed up';
    this.log(printable(`${what} ${describeBackup(manifest)} to ${args.dir}.`));
    return toBackupResult(manifest);
  }
}
