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
    `Use this when most of a cluster's nodes are gone for good. Stop every surviving node, copy their data directories to one machine, and name them here. They are only read. The new directory becomes a single node with all the data that they had. Start it with --cluster, and let new nodes join it.

Writes after the last one that a survivor saw are lost. The command also lists any ranges and history that no survivor holds, and any ranges that it had to take from a survivor that was behind. If there are any, it exits with 7.

The new cluster has a new id. It accepts resume tokens from before the recovered moment, and refuses later ones.`;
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
