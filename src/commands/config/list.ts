import { amountOf, SETTINGS, type SettingResult, toResult } from '../../cli/admin/settings.js';
import { ClientCommand } from '../../cli/client-command.js';

export default class ConfigList extends ClientCommand {
  static override summary = 'List the settings of the cluster.';
  static override examples = ['<%= config.bin %> config list', '<%= config.bin %> config list --json'];

  async run(): Promise<{ settings: SettingResult[] }> {
    const { flags } = await this.parse(ConfigList);
    const admin = await this.admin(flags.uri);
    const parameters = await admin.parameters();
    const settings = SETTINGS.map((setting) => toResult(setting, amountOf(setting, parameters)));
    await this.table(settings, { key: (row) => row.key, value: (row) => row.value, default: (row) => row.default });
    return { settings };
  }
}
