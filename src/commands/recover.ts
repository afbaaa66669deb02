import { Flags } from '@oclif/core';
import { describeNextSteps } from '../cli/backup/next-steps.js';
import { BaseCommand } from '../cli/base-command.js';
import { Failure } from '../cli/failure.js';
import { shellWord } from '../cli/help/hints.js';
import { directoryArg, parseDirectory } from '../cli/input/flags.js';
import { interruptionBySignal } from '../cli/interruption.js';
import { printable } from '../cli/output/terminal.js';

export default class Recover extends BaseCommand {
  static override summary = 'Found a new cluster from the survivors of one that lost its majority for good.';
  static override description =
    `Stop every surviving node, and copy their data directories to one machine. They are only read. The new directory holds a single node with all that they had; start it with --cluster, and let new nodes join.

It says what it could not recover: ranges and history that no survivor holds, and ranges that only a survivor which was behind holds. If there are any, it exits with 7. Writes after the last that a survivor saw are lost.

The cluster has a new id. Resume tokens from up to the time recovered to work on it, and later ones are refused.`;
  static override examples = ['<%= config.bin %> recover /mnt/n2 /mnt/n5 --data-dir /var/lib/tesela'];
  static override enableJsonFlag = true;
  static override strict = false;
  static override args = {
    survivor_dir: directoryArg({ description: 'The data directory of each survivor.', required: true }),
  };
  static override flags = {
    'data-dir': Flags.string({
      summary: "A new or empty directory for the new cluster's first node.",
      helpValue: 'DIR',
      env: 'TESELA_DATA_DIR',
      parse: parseDirectory,
      required: true,
    }),
  };

  async run(): Promise<object> {
    const { argv, flags } = await this.parse(Recover);
    const survivorDirs = await Promise.all((argv as string[]).map(parseDirectory));
    const dataDir = flags['data-dir'];
    const interruption = interruptionBySignal();
    const { recover } = await import('../cli/backup/recover.js');
    const { describeRecovery, toRecoveryResult } = await import('../cli/backup/recovery-report.js');
    const recovery = await recover(survivorDirs, dataDir, interruption);
    for (const line of describeRecovery(recovery)) this.log(printable(line));
    this.note(
      `Run it with \`tesela start --data-dir ${shellWord(dataDir)} --cluster\`, or with --seeds, and never start the old nodes again.`,
    );
    this.note(describeNextSteps(dataDir));
    const result = { ...toRecoveryResult(recovery), dataDir };
    if (recovery.ranges.length === 0 && !recovery.history) return result;
    if (this.jsonEnabled()) this.logJson(result);
    throw new Failure('incomplete', 'The new cluster can be started, but it lacks the data that is listed.');
  }
}
