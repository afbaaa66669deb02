import { type Overview, readOverview } from '../cli/admin/overview.js';
import { formatFacts, LISTED_ROWS_MAX, toStatusResult } from '../cli/admin/status.js';
import { askSurvivors, SURVIVOR_COLUMNS, toSurvivorResult } from '../cli/admin/survivors.js';
import { ClientCommand } from '../cli/client-command.js';
import { EXIT, isUnavailable } from '../cli/failure.js';
import { tabbedLines } from '../cli/output/result.js';
import { printable } from '../cli/output/terminal.js';
import { summaryLines } from '../cli/top/summary.js';

export default class Status extends ClientCommand {
  static override summary = "Show the cluster's health, nodes, ranges, streams and consumers.";
  static override description =
    `The exit code is 0 if the cluster is healthy, and 1 if it is degraded: a node is down, there are fewer replicas or voters than wanted, a consumer has fallen out of history, a certificate has less than 14 days left, or writes are refused for lack of room. It is 3 if no node serves clients. If that is because most nodes are down, the command shows what the others know.

Disk use is that of the node that answered. Rates are the whole cluster's, over the last second. Each table shows its first ten rows, and the \`list\` commands show them all. For a view that keeps itself current, use \`tesela top\`.`;
  static override examples = [
    '<%= config.bin %> status',
    {
      description: 'As a health check:',
      command: '<%= config.bin %> status > /dev/null || echo "Tesela needs attention"',
    },
  ];

  async run(): Promise<object> {
    const { flags } = await this.parse(Status);
    let overview: Overview;
    try {
      overview = await readOverview(await this.admin(flags.uri));
    } catch (error) {
      return this.#showSurvivors(flags.uri, error);
    }
    this.log(process.stdout.isTTY ? await formatForReading(overview) : formatFacts(overview));
    const result = toStatusResult(overview);
    if (result.problems.length > 0) process.exitCode = EXIT.failed;
    return result;
  }

  /** Throws the error again unless it says that no node serves, and some node can tell why. */
  async #showSurvivors(uri: string, error: unknown): Promise<object> {
    const report = isUnavailable(error) ? await askSurvivors(uri) : undefined;
    if (!report) throw error;
    const result = toSurvivorResult(report);
    const problems = result.problems.map(printable);
    if (process.stdout.isTTY) {
      this.log(['The cluster is unavailable.', ...problems].join('\n'));
      await this.table(report.nodes, SURVIVOR_COLUMNS);
    } else {
      const nodes = tabbedLines(report.nodes, { name: () => 'nodes', ...SURVIVOR_COLUMNS });
      this.log([`health\t${result.health}`, ...problems.map((problem) => `problems\t${problem}`), ...nodes].join('\n'));
    }
    this.note('Start the nodes that are down. If most are gone for good, see `tesela recover`.');
    process.exitCode = EXIT.unreachable;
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
