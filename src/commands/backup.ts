import { ClientCommand } from '../cli/client-command.js';
import { directoryArg } from '../cli/input/flags.js';
import { interruptionBySignal } from '../cli/interruption.js';
import { printable } from '../cli/output/terminal.js';

export default class Backup extends ClientCommand {
  static override summary = 'Copy a running cluster, with its users, settings and history.';
  static override description =
    `The backup holds every write acknowledged before it began, and is the state after one commit. It is read through any one node, from as few as hold all of the data between them, and they go on serving.

Run again into the same directory, it adds only the history since the last backup, so a timer can run it every minute. If some of that history has expired, it says so and takes a new base.

Its files are checksummed, and private to their owner. One that is interrupted adds nothing, and leaves the earlier ones whole.`;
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
