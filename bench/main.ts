import { writeFileSync } from 'node:fs';
import { messageOf, Scope } from './harness/scope.js';
import { type Options, parseOptions, type Series, USAGE } from './options.js';
import { drawChart } from './report/chart.js';
import { createReport, hasFailures, type Report } from './report/report.js';
import { formatReport } from './report/tables.js';
import { runSeries, type TargetRecord } from './run.js';

const EXIT = { success: 0, failed: 1, usage: 2, interrupted: 130 };

async function benchmark(options: Options): Promise<number> {
  const root = new Scope();
  // The servers are stopped and their folders removed before the process ends.
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => void root.close());

  const results = new Map<Series, TargetRecord[]>();
  for (const series of options.series) results.set(series, await runSeries(root, series, options));

  const report = createReport(options, results);
  console.log(options.json ? JSON.stringify(report, null, 2) : formatReport(report));
  if (!root.isOpen) return EXIT.interrupted;
  const lacksChart = options.chartFile !== undefined && !saveChart(options.chartFile, report);
  const lacksNamedPeer = options.targetsWereNamed && report.targets.some(({ status }) => status === 'missing');
  return hasFailures(report) || lacksNamedPeer || lacksChart ? EXIT.failed : EXIT.success;
}

function saveChart(file: string, report: Report): boolean {
  try {
    writeFileSync(file, drawChart(report));
    return true;
  } catch (error) {
    console.error(`no chart was written: ${messageOf(error)}`);
    return false;
  }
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
