import { Args } from '@oclif/core';
import { type Loss, previewLoss } from '../../cli/admin/retention.js';
import {
  amountOf,
  formatAmount,
  SETTINGS,
  type SettingResult,
  settingArg,
  toResult,
} from '../../cli/admin/settings.js';
import { ClientCommand } from '../../cli/client-command.js';
import { CONFIRMATION_FLAGS } from '../../cli/input/flags.js';

const describeFewerReplicas = (count: number): string =>
  `Copies beyond ${count} will be deleted, and the loss of ${count === 1 ? 'one disk' : `${count} disks`} can then lose data.`;

export default class ConfigSet extends ClientCommand {
  static override summary = 'Change a setting of the cluster, at once and durably.';
  static override description = [
    ...SETTINGS.map(
      (setting) => `${setting.key} (default ${formatAmount(setting, setting.default)}): ${setting.summary}`,
    ),
    'When you lower a retention, the command says how much history will be deleted, and which streams and consumers have not read it yet. It asks first if there are any, or if more than an hour of history would go. It always asks before it lowers replicas.',
  ].join('\n\n');
  static override usage = 'config set KEY VALUE [--dry-run] [--yes] [--json] [--uri URI]';
  static override examples = [
    '<%= config.bin %> config set history-retention 48h',
    '<%= config.bin %> config set history-retention 1h30m --dry-run',
    '<%= config.bin %> config set image-retention off',
    '<%= config.bin %> config set range-size 128MiB',
    '<%= config.bin %> config set topology replica-set',
  ];
  static override args = {
    key: settingArg({ required: true }),
    // Several words, so that `90 min` needs no quotes.
    value: Args.string({
      description: 'The new value, such as 48h, 128MiB, 3 or on.',
      required: true,
      multiple: true,
      ignoreStdin: true,
    }),
  };
  static override flags = CONFIRMATION_FLAGS;

  async run(): Promise<SettingResult & { previous: string; deletedBytes: number } & Pick<Loss, 'stranded'>> {
    const { args, flags } = await this.parse(ConfigSet);
    const setting = args.key;
    const amount = setting.parse(args.value.join(' '));
    const admin = await this.admin(flags.uri);
    const before = amountOf(setting, await admin.parameters());

    const isLower = typeof amount === 'number' && (typeof before !== 'number' || amount < before);
    const loss = setting.retains && isLower ? await previewLoss(admin, setting.retains, amount) : undefined;
    if (loss) this.note(loss.description);
    const dropsReplicas = setting.key === 'replicas' && isLower;
    if (dropsReplicas) this.note(describeFewerReplicas(amount));
    if (!flags['dry-run']) {
      if (dropsReplicas && !flags.yes) await this.confirm('Keep fewer copies?');
      if (loss?.needsConfirming && !flags.yes) await this.confirm('Delete it?');
      await admin.setParameter(setting.parameter, setting.toParameter(amount));
    }

    const result = toResult(setting, amount);
    const previous = formatAmount(setting, before);
    this.log(`${setting.key} ${flags['dry-run'] ? 'would be' : 'is now'} ${result.value} (was ${previous}).`);
    return {
      ...result,
      previous,
      deletedBytes: loss?.bytes ?? 0,
      stranded: loss?.stranded ?? { streams: [], consumers: [] },
    };
  }
}
