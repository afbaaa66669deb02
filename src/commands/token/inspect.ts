import { Args } from '@oclif/core';
import { describeToken, inspectToken, toTokenResult } from '../../cli/admin/token.js';
import { ClientCommand } from '../../cli/client-command.js';
import { EXIT } from '../../cli/failure.js';
import { paint, printable } from '../../cli/output/terminal.js';
import { readToken } from '../../cli/watch/positions/file.js';

export default class TokenInspect extends ClientCommand {
  static override summary = "Show a resume token's time, whether it still resumes, and until when.";
  static override description =
    'The exit code is 0 if a stream can resume from the token, 4 if the changes after it have been deleted, and 1 if it is from another cluster.';
  static override examples = [
    '<%= config.bin %> token inspect indexer.json',
    '<%= config.bin %> token inspect "$(tesela watch shop.orders --from-oldest --limit 1)" --json',
  ];
  static override args = {
    token: Args.string({
      description: 'A resume token, a whole event, or a file that holds either.',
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
