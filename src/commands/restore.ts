import { Flags } from '@oclif/core';
import { describeNextSteps } from '../cli/backup/next-steps.js';
import { BaseCommand } from '../cli/base-command.js';
import { Failure } from '../cli/failure.js';
import { shellWord } from '../cli/help/hints.js';
import { directoryArg, parseDirectory } from '../cli/input/flags.js';
import { interruptionBySignal } from '../cli/interruption.js';
import { printable } from '../cli/output/terminal.js';
import { formatTime } from '../cli/units.js';

export default class Restore extends BaseCommand {
  static override summary = "Make a node's data directory from a backup.";
  static override description =
    `No node needs to be running. The new directory holds a single node; to let others join it, start it with --cluster. A backup that is unfinished or damaged is refused.

You get the latest state in the backup or, with --until, the state at any moment that it covers. Users, settings and consumers are then those of the last backup before that moment.

The restored cluster has a new id. It accepts resume tokens from before the restored moment, and refuses later ones.`;
  static override examples = [
    '<%= config.bin %> restore /var/backups/tesela/march --data-dir /var/lib/tesela',
    {
      description: 'Go back to just before a mistake:',
      command: '<%= config.bin %> restore /var/backups/tesela/march --data-dir rescue --until 2026-03-09T14:04:59Z',
    },
    {
      description: 'Only test the checksums:',
      command: '<%= config.bin %> restore /var/backups/tesela/march --check',
    },
  ];
  static override enableJsonFlag = true;
  static override args = {
    dir: directoryArg({ description: 'The directory that `tesela backup` wrote.', required: true }),
  };
  static override flags = {
    'data-dir': Flags.string({
      summary: 'A new or empty directory for the node.',
      helpValue: 'DIR',
      env: 'TESELA_DATA_DIR',
      parse: parseDirectory,
    }),
    until: Flags.string({
      summary:
        'Restore the state at this time. Given a resume token, restore the state just after the commit of its event.',
      helpValue: 'TIME|TOKEN',
    }),
    check: Flags.boolean({ summary: 'Test the whole backup against its checksums, and restore nothing.' }),
  };

  async run(): Promise<object> {
    const { args, flags } = await this.parse(Restore);
    const dataDir = flags.check ? undefined : flags['data-dir'];
    if (!dataDir && !flags.check) throw new Failure('usage', 'Say where to restore to with --data-dir DIR.');
    const interruption = interruptionBySignal();
    const { Backup } = await import('../cli/backup/restore.js');
    const { describeSpan, toChainResult } = await import('../cli/backup/parts.js');
    const { clusterTimeJson } = await import('../cli/events/cluster-time.js');
    const { parseRestorePoint } = await import('../cli/backup/restore-point.js');
    const target = flags.until === undefined ? undefined : parseRestorePoint(flags.until, Date.now());
    const backup = await (dataDir || target
      ? Backup.open(args.dir, interruption, target)
      : Backup.openWhole(args.dir, interruption));
    const result = toChainResult(backup.chains);
    const cluster = `the cluster ${result.backup.clusterId}`;
    if (!dataDir) {
      await backup.check();
      this.log(
        printable(
          `${args.dir} is a whole backup of ${cluster}. It covers ${backup.chains.map(describeSpan).join(', and ')}.`,
        ),
      );
      return result;
    }
    const { clusterId, time: clusterTime } = await backup.restoreTo(dataDir);
    const time = clusterTimeJson(clusterTime);
    this.log(
      printable(
        `Restored ${cluster} as of ${formatTime(time.$timestamp.t)} to ${dataDir}, with the new id ${clusterId}.`,
      ),
    );
    this.note(`Run it with \`tesela start --data-dir ${shellWord(dataDir)}\`.`);
    this.note(describeNextSteps(dataDir));
    return { ...result, clusterId, dataDir, time };
  }
}
