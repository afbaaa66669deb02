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
    `Press n, r, s or c to fill the screen with the nodes, ranges, streams or consumers. The arrow and page keys scroll, and q quits. Each column of a rate's graph is one second. If the node fails, the view reconnects to it or to another host of the URI.

In a pipe, or with --json, the command prints what \`tesela status --json\` does, as one line at each interval.`;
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
