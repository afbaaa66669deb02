import { Flags } from '@oclif/core';
import { BaseCommand } from '../cli/base-command.js';
import { Failure } from '../cli/failure.js';
import { directoryArg, parseDirectory } from '../cli/input/flags.js';
import { interruptionBySignal } from '../cli/interruption.js';
import { printable } from '../cli/output/terminal.js';

export default class Restore extends BaseCommand {
  static override summary = "Make a node's data directory from a backup.";
  static override description =
    `It needs no running node, and refuses a backup that is unfinished or damaged. The directory then holds a single node; start it with --cluster to let others join.

The restored cluster has a new id. Resume tokens from up to the time of the backup work on it, and later ones are refused.`;
  static override examples = [
    '<%= config.bin %> restore /var/backups/tesela/monday --data-dir /var/lib/tesela',
    {
      description: 'Only test the checksums:',
      command: '<%= config.bin %> restore /var/backups/tesela/monday --check',
    },
  ];
  static override enableJsonFlag = true;
  static override args = { dir: directoryArg({ description: 'What `tesela backup` wrote.', required: true }) };
  static override flags = {
    'data-dir': Flags.string({
      summary: 'A new or empty directory for the node.',
      helpValue: 'DIR',
      env: 'TESELA_DATA_DIR',
      parse: parseDirectory,
    }),
    check: Flags.boolean({ summary: 'Read the whole backup against its checksums, and restore nothing.' }),
  };

  async run(): Promise<object> {
    const { args, flags } = await this.parse(Restore);
    const dataDir = flags.check ? undefined : flags['data-dir'];
    if (!dataDir && !flags.check) throw new Failure('usage', 'Say where to restore to with --data-dir DIR.');
    const interruption = interruptionBySignal();
    const { Backup } = await import('../cli/backup/restore.js');
    const { describeBackup, toBackupResult } = await import('../cli/backup/manifest.js');
    const backup = await Backup.open(args.dir, interruption);
    const result = { backup: toBackupResult(backup.manifest) };
    if (!dataDir) {
      await backup.check();
      this.log(printable(`${args.dir} is a whole backup of ${describeBackup(backup.manifest)}.`));
      return result;
    }
    const clusterId = await backup.restoreTo(dataDir);
    this.log(printable(`Restored ${describeBackup(backup.manifest)} to ${dataDir}, with the new id ${clusterId}.`));
    this.note(`Run it with \`tesela start --data-dir ${dataDir}\`.`);
    return { ...result, clusterId, dataDir };
  }
}
