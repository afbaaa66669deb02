import { toStatusResult } from '../cli/admin/status.js';
import { ClientCommand } from '../cli/client-command.js';
import { Failure } from '../cli/failure.js';
import { durationFlag } from '../cli/input/flags.js';
import { interruptionBySignal } from '../cli/interruption.js';
import { formatResult } from '../cli/output/result.js';
import { canRedraw } from '../cli/output/terminal.js';

const [INTERVAL_MS_MIN, INTERVAL_MS_MAX] = [100, 3_600_000];

export default class Top extends ClientCommand {
  static override summary = 'Show nodes, ranges, rates, streams, consumers and history, live.';
  static override description =
    `The keys n, r, s and c give the screen to the nodes, ranges, streams or consumers; the arrows and page keys scroll, and q quits. A sparkline has one column a second. If its node fails, it carries on there or on another host of the URI.

A pipe, or --json, gets what \`status --json\` prints, on one line at each interval.`;
  static override examples = ['<%= config.bin %> top', '<%= config.bin %> top --json --interval 10s'];
  static override flags = { interval: durationFlag({ summary: 'Time between two readings.', default: 1000 }) };

  async run(): Promise<void> {
    const { flags } = await this.parse(Top);
    if (flags.interval < INTERVAL_MS_MIN || flags.interval > INTERVAL_MS_MAX) {
      throw new Failure('usage', '--interval must be from 100ms to 1h.');
    }
    const stop = new AbortController();
    const interruption = interruptionBySignal();
    interruption.addEventListener('abort', () => stop.abort());
    const feed = (await import('../cli/top/feed.js')).readings(flags.uri, flags.interval, stop.signal);
    if (canRedraw(process.stdout) && !this.jsonEnabled()) {
      const { showScreen } = await import('../cli/top/screen.js');
      await showScreen(feed, flags.interval, () => stop.abort());
    } else {
      const { writeToStdout } = await import('../cli/output/stdout.js');
      for await (const { overview } of feed) {
        if (!(await writeToStdout(`${formatResult(toStatusResult(overview))}\n`))) break;
      }
    }
    interruption.throwIfAborted();
  }
}
