import { amountOf, type SettingResult, settingArg, toResult } from '../../cli/admin/settings.js';
import { ClientCommand } from '../../cli/client-command.js';

export default class ConfigGet extends ClientCommand {
  static override summary = 'Print one setting of the cluster.';
  static override examples = ['<%= config.bin %> config get history-retention'];
  static override args = { key: settingArg({ required: true }) };

  async run(): Promise<SettingResult> {
    const { args, flags } = await this.parse(ConfigGet);
    const admin = await this.admin(flags.uri);
    const result = toResult(args.key, amountOf(args.key, await admin.parameters()));
    this.log(result.value);
    return result;
  }
}
