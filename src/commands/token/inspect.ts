import { Args } from '@oclif/core';
import { describeToken, inspectToken, toTokenResult } from '../../cli/admin/token.js';
import { ClientCommand } from '../../cli/client-command.js';
import { EXIT } from '../../cli/failure.js';
import { paint, printable } from '../../cli/output/terminal.js';
import { readToken } from '../../cli/watch/positions/file.js';

export default class TokenInspect extends ClientCommand {
  static override summary = "Show a resume token's time, whether it still resumes, and until when.";
  static override description =
    'Exits with 0 if it resumes, 4 if its position has left history, and 1 if it is not of this cluster.';
  static override examples = [
    '<%= config.bin %> token inspect indexer.json',
    '<%= config.bin %> token inspect "$(tesela watch shop.orders --from-oldest --limit 1)" --json',
  ];
  static override args = {
    token: Args.string({
      description: 'A token as people paste it, an event, or a file that holds either.',
      required: true,
    }),
  };

  async run(): Promise<object> {
    const { args, flags } = await this.parse(TokenInspect);
    const token = await readToken(args.token);
    const facts = await inspectToken(await this.admin(flags.uri), token);
    for (const [label, text] of describeToken(facts)) {
      const lead = process.stdout.isTTY ? paint(process.stdout, 'bold', label.padEnd(9)) : `${label.toLowerCase()}\t`;
      this.log(lead + printable(text));
    }
    if (!facts.resumes) process.exitCode = facts.isForeign ? EXIT.failed : EXIT.historyLost;
    return toTokenResult(token, facts);
  }
}
