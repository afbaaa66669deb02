import { type Overview, readOverview } from '../cli/admin/overview.js';
import { formatFacts, LISTED_ROWS_MAX, toStatusResult } from '../cli/admin/status.js';
import { ClientCommand } from '../cli/base-command.js';
import { EXIT } from '../cli/failure.js';
import { summaryLines } from '../cli/top/summary.js';

export default class Status extends ClientCommand {
  static override summary = 'Show once what `top` shows, and exit with 0 only if the cluster is healthy.';
  static override description =
    `The exit code is 1 if the cluster is degraded: a node is down, or writes are refused for lack of room. It is 3 if no node answers, as when a majority is lost.

Disk use is that of the node that answered. Rates are the whole cluster's, over the last second. A table has its first ten rows, and the \`list\` commands have them all.`;
  static override examples = [
    '<%= config.bin %> status',
    {
      description: 'As a health check:',
      command: '<%= config.bin %> status > /dev/null || echo "Tesela needs attention"',
    },
  ];

  async run(): Promise<object> {
    const { flags } = await this.parse(Status);
    const overview = await readOverview(await this.admin(flags.uri));
    this.log(process.stdout.isTTY ? await formatForReading(overview) : formatFacts(overview));
    const result = toStatusResult(overview);
    if (result.problems.length > 0) process.exitCode = EXIT.failed;
    return result;
  }
}

async function formatForReading(overview: Overview): Promise<string> {
  const { panelsOf, titleOf } = await import('../cli/top/panels.js');
  const columns = process.stdout.columns || 80;
  const tables = panelsOf(overview).flatMap((panel) => [
    titleOf(panel, 0, LISTED_ROWS_MAX, columns),
    ...panel.lines(0, LISTED_ROWS_MAX, columns),
  ]);
  return [...summaryLines(overview.status, columns), ...tables].join('\n');
}
