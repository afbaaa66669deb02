import { fork } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { parseArgs } from 'node:util';
import { FUZZERS, runRound } from './fuzzers.js';

// npm run fuzz -- [wire bson tokens journal peers requests] [--minutes 10] [--seed N]

const HEAP_MIB_MAX = 256;
/** Buffers and SQLite are outside the heap. */
const RESIDENT_MIB_MAX = 768;
/** Of one round, which takes about a second. */
const HANG_MS = 120_000;

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { minutes: { type: 'string', default: '10' }, seed: { type: 'string', default: String(randomInt(1e9)) } },
});

async function work(name) {
  const untilMs = performance.now() + 60_000 * Number(values.minutes);
  for (let seed = Number(values.seed), cases = 0; performance.now() < untilMs; seed++) {
    cases += await runRound(name, seed);
    const { maxRSS, userCPUTime, systemCPUTime } = process.resourceUsage();
    const report = {
      seed: seed + 1,
      cases,
      residentMiB: maxRSS >> 10,
      cpuSeconds: (userCPUTime + systemCPUTime) / 1e6,
    };
    await new Promise((resolve) => process.send(report, resolve));
  }
  process.exit(0);
}

/** From another process, since one that hangs or runs out of memory cannot say so. */
async function supervise(name) {
  const startedMs = performance.now();
  const args = [name, '--minutes', values.minutes, '--seed', values.seed];
  const worker = fork(new URL(import.meta.url), args, { execArgv: [`--max-old-space-size=${HEAP_MIB_MAX}`] });
  let last = { seed: values.seed, cases: 0, residentMiB: 0, cpuSeconds: 0 };
  let problem = 'failed';
  const stop = (reason) => {
    problem = reason;
    worker.kill('SIGKILL');
  };
  const watchdog = setTimeout(() => stop('hung'), HANG_MS);
  worker.on('message', (report) => {
    last = report;
    watchdog.refresh();
    if (report.residentMiB > RESIDENT_MIB_MAX) stop('passed the memory cap');
  });
  const [code] = await once(worker, 'close');
  clearTimeout(watchdog);
  const seconds = Math.round((performance.now() - startedMs) / 1000);
  const outcome = code === 0 ? 'no fault' : `${problem} at --seed ${last.seed}`;
  console.log(
    `${name}: ${outcome}; ${last.cases} cases from seed ${values.seed} in ${seconds} s ` +
      `(${Math.round(last.cpuSeconds)} s of CPU), at most ${last.residentMiB} MiB resident`,
  );
  if (code !== 0) process.exitCode = 1;
}

const names = positionals.length > 0 ? positionals : Object.keys(FUZZERS);
if (!names.every((name) => name in FUZZERS)) throw new Error(`The fuzzers are: ${Object.keys(FUZZERS).join(', ')}`);
if (process.send) await work(names[0]);
else for (const name of names) await supervise(name);
