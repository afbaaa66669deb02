import { fstatSync } from 'node:fs';
import { Failure } from '../failure.js';
import type { WatchFlags } from './flags.js';
import { isDelivering, isToDatabase, type Job } from './job.js';

type FlagName = keyof WatchFlags;

/** Of each group, one flag at most may be given. */
const EXCLUSIVE_GROUPS: FlagName[][] = [
  ['resume-after', 'start-after', 'since', 'from-oldest'],
  ['live', 'since', 'from-oldest'],
  ['live', 'match'],
  ['snapshot', 'since', 'from-oldest'],
  ['output', 'exec', 'to'],
  ['output', 'checkpoint'],
];

const DELIVERY_FLAGS: FlagName[] = ['retries', 'dead-letter', 'timeout'];

/** Refuses flags that contradict each other, that would be ignored, or that could lose events. */
export function checkUsage(job: Job): void {
  const { flags } = job;
  const isGiven = (name: FlagName) => flags[name] !== undefined && flags[name] !== false;
  for (const group of EXCLUSIVE_GROUPS) {
    const [first, second] = group.filter(isGiven);
    if (second) throw new Failure('usage', `--${second} cannot also be provided when using --${first}.`);
  }
  const idle = isDelivering(flags) ? undefined : DELIVERY_FLAGS.find(isGiven);
  if (idle) throw new Failure('usage', `--${idle} works only with --exec or --to.`);
  if (flags['secret-file'] && flags.to?.kind !== 'webhook') {
    throw new Failure('usage', '--secret-file works only with a webhook, as in --to https://example.com/hook.');
  }
  if (flags.checkpoint && isToDatabase(flags)) {
    throw new Failure('usage', 'A database keeps the position itself, so --checkpoint would be ignored.');
  }
  if (flags.timeout !== undefined && flags.to?.kind === 'mongodb') {
    throw new Failure(
      'usage',
      '--timeout does not apply to a mongodb:// destination.',
      'Put socketTimeoutMS in its URL instead.',
    );
  }
  if (flags.timeout === 0) throw new Failure('usage', '--timeout must be more than 0.');
  checkPipe(job);
}

function checkPipe({ flags, line }: Job): void {
  const keeper = flags.checkpoint ? '--checkpoint' : flags.consumer !== undefined && '--consumer';
  if (!keeper || flags.output || isDelivering(flags) || flags['trust-pipe']) return;
  const stdout = fstatSync(process.stdout.fd);
  if (!stdout.isFIFO() && !stdout.isSocket()) return;
  throw new Failure(
    'usage',
    `A pipe cannot confirm that its reader has handled an event, so ${keeper} would skip some if that reader crashed.`,
    'Name the program with --exec, which moves the position only when it exits with 0.\n' +
      `To count an event as handled once it is in the pipe, run ${line.adding({ flag: 'trust-pipe' })}.`,
  );
}
