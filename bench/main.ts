import { messageOf, Scope } from './harness/scope.js';
import { type Options, parseOptions, USAGE } from './options.js';
import { createReport, hasFailures } from './report.js';
import { runTarget, type TargetRun } from './run.js';
import { formatReport } from './table.js';

const EXIT = { success: 0, failed: 1, usage: 2, interrupted: 130 };

async function benchmark(options: Options): Promise<number> {
  const root = new Scope();
  // The servers are stopped and their folders removed before the process ends.
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => void root.close());

  const runs: TargetRun[] = [];
  for (const name of options.targets) runs.push(await runTarget(root, name, options));
  if (!root.isOpen) return EXIT.interrupted;

  const report = createReport(options, runs);
  console.log(options.json ? JSON.stringify(report, null, 2) : formatReport(report));
  const lacksNamedPeer = options.targetsWereNamed && runs.some(({ status }) => status === 'missing');
  return hasFailures(report) || lacksNamedPeer ? EXIT.failed : EXIT.success;
}

async function main(args: string[]): Promise<number> {
  let options: Options | undefined;
  try {
    options = parseOptions(args);
  } catch (error) {
    console.error(`${messageOf(error)}\nSee npm run bench -- --help`);
    return EXIT.usage;
  }
  if (options) return benchmark(options);
  console.log(USAGE);
  return EXIT.success;
}

const code = await main(process.argv.slice(2));
// A row that was given up on may still hold a timer or a driver's retry.
process.stdout.write('', () => process.exit(code));
