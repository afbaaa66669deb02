import { setTimeout as sleep } from 'node:timers/promises';
import type { MongoClient } from 'mongodb';
import { unlessAborted, within } from '../client/deadline.js';
import { Failure, isUnavailable, SERVER_CODE, serverCodeOf } from '../failure.js';
import { namespaceOf, type Scope } from '../input/namespace.js';
import { isInternal } from '../mirror/catalog.js';
import { Target } from '../mirror/target.js';
import { formatCount } from '../units.js';
import { Attempt, type AttemptSettings, type Goal } from './attempt.js';
import { check, describeFinding } from './check.js';
import { Copies } from './copies.js';
import type { Copy, Ends } from './copy.js';
import { reopen } from './ending.js';
import { Lease } from './lease.js';
import { Ledger } from './ledger.js';
import { Meter } from './meter.js';
import { Source } from './source.js';

const OUTAGE_PAUSE_MS = 1000;
const OVERTAKEN_PAUSE_MS = 50;
/** After this many failures with no progress between them, an error is taken to be permanent, whatever its code. */
const FRUITLESS_ATTEMPTS_MAX = 50;
/** How long an interrupted run waits for its last writes. */
const DRAIN_MS_MAX = 2000;

/** The errors of work that something else overtook, such as a read of a collection that was renamed meanwhile. */
const OVERTAKEN_CODES: ReadonlySet<number | undefined> = new Set([
  SERVER_CODE.NamespaceNotFound,
  SERVER_CODE.CursorNotFound,
  SERVER_CODE.WriteConflict,
  SERVER_CODE.ConflictingOperationInProgress,
  SERVER_CODE.CappedPositionLost,
  SERVER_CODE.ExceededMemoryLimit,
  SERVER_CODE.CommandNotSupportedOnView,
  SERVER_CODE.QueryPlanKilled,
  SERVER_CODE.CursorKilled,
  SERVER_CODE.CollectionUUIDMismatch,
]);

const HISTORY_CODES: ReadonlySet<number | undefined> = new Set([
  SERVER_CODE.InvalidResumeToken,
  SERVER_CODE.ChangeStreamFatalError,
  SERVER_CODE.ChangeStreamHistoryLost,
]);

export interface MigrateSettings extends Ends {
  readonly goal: Goal;
  /** Whether to drop what earlier runs copied, and begin again. */
  readonly restarts: boolean;
  readonly interruption: AbortSignal;
  note(message: string): void;
}

export interface MigrationResult {
  /** How many the target has now, views included. */
  readonly collections: number;
  /** What this run copied and applied. */
  readonly documents: number;
  readonly changes: number;
}

export async function endsOf(sourceClient: MongoClient, targetClient: MongoClient, scope: Scope): Promise<Ends> {
  if (isInternal(scope.database ?? '')) {
    throw new Failure('usage', `The database ${scope.database} is internal to a server, and does not move.`);
  }
  const source = await Source.of(sourceClient, scope);
  return { source, target: new Target(targetClient), ledger: await Ledger.find(targetClient, source) };
}

/** Runs a migration, or resumes it, through any outage of either end. */
export async function migrate(settings: MigrateSettings): Promise<MigrationResult> {
  const { target, ledger, interruption } = settings;
  const meter = new Meter(settings.note);
  const lease = new Lease(target.client, ledger.id);
  await unlessAborted(checkFirst(settings), interruption);
  await lease.acquire(interruption);
  const signal = AbortSignal.any([interruption, lease.lost]);
  const work = (async () => {
    await begin(settings);
    return attemptUntilDone({ ...settings, meter, signal }, lease);
  })();
  try {
    const copies = await unlessAborted(work, interruption);
    return { collections: copies.length, documents: meter.documents, changes: meter.changes };
  } catch (error) {
    if (!interruption.aborted) throw error;
    throw new Failure('interrupted', 'Interrupted. Run the same command to continue.', await describePause(settings));
  } finally {
    meter.close();
    const release = () => lease.release();
    await within(DRAIN_MS_MAX, work.then(release, release)).catch(() => {});
  }
}

/** Collections that an earlier run has made in the target passed then, and are not tried again. */
async function checkFirst({ goal, restarts, note, ...ends }: MigrateSettings): Promise<void> {
  const { findings } = await check(ends, { follows: goal !== 'copy', skipsBegun: !restarts });
  const refused = findings.filter(({ verdict }) => verdict === 'refused');
  if (refused.length === 0) {
    for (const finding of findings) note(describeFinding(finding));
    return;
  }
  const problem = `Nothing was migrated, because of ${formatCount(refused.length, 'problem')}:`;
  throw new Failure('failed', [problem, ...refused.map((finding) => `  ${describeFinding(finding)}`)].join('\n'));
}

async function begin(settings: MigrateSettings): Promise<void> {
  const { ledger, goal, restarts, note } = settings;
  if (restarts) {
    await (await Copies.load(settings)).discardAll();
    await ledger.erase();
  }
  const entries = await ledger.entries();
  if (entries.length > 0 && goal !== 'copy' && !(await ledger.position())) {
    const problem = 'This migration was begun with --copy-only, so the changes made since then are not known.';
    throw new Failure('failed', problem, 'Add --copy-only to finish it, or --restart to copy again and follow.');
  }
  await reopen(settings);
  const copied = entries.reduce((sum, { copiedDocuments }) => sum + copiedDocuments, 0);
  if (entries.length > 0) note(`Resuming, with ${formatCount(copied, 'document')} copied before.`);
}

async function attemptUntilDone(settings: AttemptSettings, lease: Lease): Promise<Copy[]> {
  const { meter, signal } = settings;
  for (let fruitless = 0, lastOutage = ''; ; ) {
    const attempt = new Attempt(settings);
    try {
      await lease.renew();
      return await attempt.run();
    } catch (error) {
      signal.throwIfAborted();
      const { message } = error as Error;
      if (attempt.hasProgressed) [fruitless, lastOutage] = [0, ''];
      if (HISTORY_CODES.has(serverCodeOf(error))) throw historyLost(message);
      if (isUnavailable(error)) {
        if (message !== lastOutage) meter.note(`A server did not answer (${message}). Trying again until it does.`);
        lastOutage = message;
      } else if (!OVERTAKEN_CODES.has(serverCodeOf(error)) || ++fruitless > FRUITLESS_ATTEMPTS_MAX) throw error;
      await sleep(isUnavailable(error) ? OUTAGE_PAUSE_MS : OVERTAKEN_PAUSE_MS);
    }
  }
}

const historyLost = (cause: string): Failure =>
  new Failure(
    'historyLost',
    `The source's history no longer reaches back to where this migration stands, so it cannot catch up: ${cause}`,
    "Have the source keep more (MongoDB's replSetResizeOplog, or Tesela's history-retention), then add --restart to copy again.",
  );

/** Someone who takes an interruption for the end of the move must learn that expiry is still off. */
async function describePause(settings: MigrateSettings): Promise<string | undefined> {
  const listing = Copies.load(settings).then((copies) => copies.paused());
  const paused = await within(DRAIN_MS_MAX, listing).catch(() => []);
  if (paused.length === 0) return undefined;
  const names = paused.map(namespaceOf).join(', ');
  const flag = settings.goal === 'copy' ? '--copy-only' : '--until now';
  return `TTL indexes and caps delete nothing in ${names} until a run with ${flag} has ended the migration.`;
}
