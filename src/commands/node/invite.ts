import { ClientCommand } from '../../cli/client-command.js';
import { durationFlag } from '../../cli/input/flags.js';
import { printable } from '../../cli/output/terminal.js';
import { formatElapsed, wholeSeconds } from '../../cli/units.js';

export default class NodeInvite extends ClientCommand {
  static override summary = 'Print a token with which one more node can join.';
  static override description =
    'The token works once and expires. Whoever holds it can join the cluster and read all its data, so pass it on as you would a password.';
  static override examples = [
    '<%= config.bin %> node invite --expires-in 5m',
    '<%= config.bin %> start --data-dir ./second --port 27018 --join "$(<%= config.bin %> node invite)"',
  ];
  static override flags = { 'expires-in': durationFlag({ summary: 'How long the token can be used.' }) };

  async run(): Promise<{ token: string; expiresAt: Date }> {
    const { flags } = await this.parse(NodeInvite);
    const seconds = flags['expires-in'] === undefined ? undefined : wholeSeconds(flags['expires-in']);
    const admin = await this.admin(flags.uri);
    const { token, expiresAt } = await admin.invite(seconds);
    this.log(printable(token));
    const lifetime = formatElapsed(expiresAt.getTime() - Date.now());
    this.note(`On the new node, run \`tesela start --join TOKEN\` within ${lifetime}. The token works once.`);
    return { token, expiresAt };
  }
}
