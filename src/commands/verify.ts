import { randomInt } from 'node:crypto';
import { Flags } from '@oclif/core';
import { ClientCommand } from '../cli/client-command.js';
import { Failure } from '../cli/failure.js';
import { durationFlag } from '../cli/input/flags.js';
import { interruptionBySignal } from '../cli/interruption.js';
import { printable } from '../cli/output/terminal.js';
import { formatCount, formatDuration } from '../cli/units.js';
import { showProgress } from '../cli/verify/progress.js';
import type { Report } from '../cli/verify/report.js';

const DURATION_MS_MIN = 1000;
/** The size of the driver's pool, beyond which writers would only queue. */
const WRITERS_MAX = 100;
const SEED_MAX = 2 ** 32 - 1;

export default class Verify extends ClientCommand {
  static override summary = 'Put a cluster under load, and check that its streams keep their guarantees.';
  static override description =
    `The command writes to a scratch database while it splits, merges and moves that database's ranges. Meanwhile it reads streams on every node, and resumes them from random tokens. It then checks that no event was lost, repeated or out of order, that transactions arrived whole, and that replaying the stream rebuilds the data. Each failed check is printed with its events, and the exit code is then 1.

You may kill, freeze or cut off nodes during the run. Ctrl-C ends the load early, and what has run is still checked. The scratch database is dropped at the end, and no other is touched.`;
  static override examples = [
    '<%= config.bin %> verify',
    '<%= config.bin %> verify --uri mongodb://db1:27017,db2:27017 --duration 10m --json',
  ];
  static override flags = {
    duration: durationFlag({
      summary: 'How long to keep up the load.',
      default: 30_000,
    }),
    writers: Flags.integer({
      summary: 'How many writes to keep in flight.',
      helpValue: 'N',
      min: 1,
      max: WRITERS_MAX,
      default: 8,
    }),
    seed: Flags.integer({
      summary: 'Repeat the random choices of an earlier run. The timing will still differ.',
      helpValue: 'N',
      min: 0,
      max: SEED_MAX,
    }),
  };

  async run(): Promise<Report> {
    const { flags } = await this.parse(Verify);
    const { uri, writers, duration: durationMs, seed = randomInt(SEED_MAX) } = flags;
    if (durationMs < DURATION_MS_MIN) {
      throw new Failure(
        'usage',
        `--duration ${formatDuration(durationMs)} is too short to prove anything.`,
        'Give at least 1s.',
      );
    }
    // Outages are ridden out from here on, but a wrong URI should fail at once.
    await (await this.connect(uri)).close();
    this.note(`Verifying for ${formatDuration(durationMs)} with seed ${seed}.`);

    const { describeReport } = await import('../cli/verify/report.js');
    const report = await this.#verify(uri, writers, durationMs, seed);
    for (const { id, stream } of report.nodes) {
      if (stream === 'away') this.warn(`${id} is not live, so only part of its stream was checked.`);
    }
    for (const line of describeReport(report)) this.log(printable(line));
    if (report.passed && !report.interrupted) return report;
    if (this.jsonEnabled()) this.logJson(report);
    if (report.interrupted && report.violations.every(({ guarantee }) => guarantee === 'inconclusive')) {
      throw new Failure('interrupted', `Interrupted before ${formatDuration(durationMs)} had passed.`);
    }
    throw new Failure('failed', `Verification failed with ${formatCount(report.violationCount, 'finding')}.`);
  }

  async #verify(uri: string, writers: number, durationMs: number, seed: number): Promise<Report> {
    const { Verification } = await import('../cli/verify/verification.js');
    const { toReport } = await import('../cli/verify/report.js');
    const signal = interruptionBySignal();
    signal.addEventListener('abort', () =>
      this.note('Checking what has run. A second signal exits at once, and leaves the scratch database.'),
    );
    const verification = new Verification(uri, writers, signal, (message) => this.warn(message));
    const hideProgress = showProgress(durationMs, () => String(verification.tally));
    try {
      return toReport(await verification.run(durationMs, seed), seed, signal.aborted);
    } finally {
      hideProgress();
    }
  }
}
