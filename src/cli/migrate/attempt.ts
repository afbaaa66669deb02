import { secondsOf } from '../events/token.js';
import { Failure } from '../failure.js';
import { Copies } from './copies.js';
import type { Copy, Ends } from './copy.js';
import { recordEnd } from './ending.js';
import { Feed } from './feed.js';
import { applyNotices, retryPostponed } from './follow.js';
import type { Meter } from './meter.js';
import { scan } from './scan.js';

/** Copying and following take turns of this length, so that the source's history need not outlast a long copy. */
const TURN_MS = 10_000;
/** The position of a quiet stream is saved only this often. */
const QUIET_SAVE_MS = 10_000;

/** How long a read of the stream waits for a change: briefly if there is other work, or a cut-over is waiting. */
const BUSY_AWAIT_MS = 20;
const IDLE_AWAIT_MS = 500;

const NONE: ReadonlySet<string> = new Set();

/** How far a migration goes: one copy, until it has caught up, or for ever. */
export type Goal = 'copy' | 'catchUp' | 'follow';

export interface AttemptSettings extends Ends {
  readonly goal: Goal;
  readonly meter: Meter;
  readonly signal: AbortSignal;
}

/**
 * Takes a migration on from where its ledger says, until it reaches its goal or fails. Recovery from a failure is a new
 * attempt, just as it is after `kill -9`.
 *
 * Copying and following never overlap. A scan could otherwise write a document that it had read just before the stream
 * deleted it.
 */
export class Attempt {
  /** Whether it has saved a position or copied a batch. */
  hasProgressed = false;
  /** Of the collections that are still to be copied, by key. */
  readonly #counts = new Map<string, number>();
  #savedAtMs = performance.now();

  constructor(private readonly settings: AttemptSettings) {}

  /** Resolves with the copies that the target then has. */
  async run(): Promise<Copy[]> {
    const { source, ledger, goal, meter } = this.settings;
    const position = await ledger.position();
    const copies = await Copies.load(this.settings);
    const feed = goal === 'copy' ? undefined : await Feed.open(source, position);
    try {
      // A first read shows whether the source still has the position, before anything is changed to match the source.
      const notices = feed && position ? await feed.read(BUSY_AWAIT_MS) : [];
      await ledger.save(position ?? feed?.position);
      await copies.reconcile(NONE, NONE);
      const postponing = await ledger.keysWithPostponed();
      for (const copy of copies.all) copy.hasPostponed = postponing.has(copy.entry.key);
      meter.changes += await applyNotices(notices, copies, source);

      for (;;) {
        await this.#copy(copies);
        if (feed) await this.#follow(feed, copies);
        if (uncopied(copies).length > 0 || !(await this.#settle(copies))) continue;
        if (goal !== 'follow') break;
        meter.noteOnce('Caught up, and following. To cut over, stop the writers, and run this again with --until now.');
      }
      await ledger.save(feed?.position);
      await copies.resumeDeletes();
      await recordEnd(this.settings);
      return copies.all;
    } finally {
      await feed?.close();
    }
  }

  /** One turn of copying. */
  async #copy(copies: Copies): Promise<void> {
    const { source, meter, signal } = this.settings;
    signal.throwIfAborted();
    const waiting = uncopied(copies);
    if (waiting.length === 0) return;
    for (const { entry, listing } of waiting) {
      if (!this.#counts.has(entry.key)) this.#counts.set(entry.key, await source.count(listing));
    }
    const progress = { copied: 0, total: 0 };
    for (const { entry } of copies.all) {
      progress.copied += entry.copiedDocuments;
      progress.total += entry.isCopied ? entry.copiedDocuments : (this.#counts.get(entry.key) ?? 0);
    }
    const untilMs = performance.now() + TURN_MS;
    for (const copy of waiting) {
      const onCopied = (documents: number) => {
        this.hasProgressed = true;
        progress.copied += documents;
        meter.copied(documents, copy.namespace, progress);
      };
      await scan(copy, { ...this.settings, untilMs, onCopied });
      if (performance.now() > untilMs) return;
    }
  }

  /** Applies every change made before this call. While there is more to copy, it takes no longer than a turn. */
  async #follow(feed: Feed, copies: Copies): Promise<void> {
    const { source, ledger, goal, meter, signal } = this.settings;
    const awaitMs = goal === 'follow' && uncopied(copies).length === 0 ? IDLE_AWAIT_MS : BUSY_AWAIT_MS;
    const untilMs = performance.now() + TURN_MS;
    const [now, nowMs] = [await source.now(), performance.now()];
    do {
      signal.throwIfAborted();
      const changes = await applyNotices(await feed.read(awaitMs), copies, source);
      if (changes > 0 || performance.now() - this.#savedAtMs > QUIET_SAVE_MS) {
        await ledger.save(feed.position);
        this.#savedAtMs = performance.now();
        this.hasProgressed = true;
      }
      const lagMs = 1000 * (now.t - secondsOf(feed.position)) + (performance.now() - nowMs);
      meter.followed(changes, feed.hasPassed(now) ? 0 : lagMs);
    } while (!feed.hasPassed(now) && (performance.now() < untilMs || uncopied(copies).length === 0));
  }

  /** Tries again the indexes and the documents that a conflict kept out. Resolves with whether none is left. */
  async #settle(copies: Copies): Promise<boolean> {
    const isUnsettled = (copy: Copy) => copy.hasPostponed || copy.indexObstacle !== undefined;
    const keys = copies.all.filter(isUnsettled).map(({ entry }) => entry.key);
    if (keys.length === 0) return true;
    await copies.reconcile(new Set(keys), NONE);
    for (const copy of copies.all.filter(isUnsettled)) {
      const obstacle = (await retryPostponed(copy, this.settings)) ?? copy.indexObstacle;
      if (obstacle && !copy.hasChanged) {
        throw new Failure(
          'failed',
          `The target cannot hold ${copy.namespace} as the source has it. ${obstacle}`,
          'Change that document, or drop the index, in the source. Then run the same command again.',
        );
      }
      copy.hasChanged = obstacle === undefined;
    }
    return uncopied(copies).length === 0 && !copies.all.some(isUnsettled);
  }
}

const uncopied = (copies: Copies): Copy[] => copies.all.filter(({ entry }) => !entry.isCopied);
