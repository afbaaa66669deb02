import { Doc } from '../../base/bson/document.js';
import type { Key, Span } from '../../base/bson/key.js';
import { CommandError } from '../../base/errors.js';
import { subtract } from '../../base/keys/spans.js';
import { BOUND_BYTES_MAX } from '../../base/limits.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import type { LocalCore, UpkeepCore, WriteCore } from '../../cluster/core.js';
import { ReplicaRead } from '../../cluster/replica-read.js';
import { rangeAt } from '../../cluster/subjects.js';
import type { Recount, Split } from '../../storage/journal/record.js';
import type { Range } from '../../storage/state/ranges.js';
import type { Space } from '../../storage/store/tables/versioned-table.js';

/** A range is split for load after this many samples in a row, a second apart, at this rate or more. */
const BUSY_SAMPLES = 10;
const BUSY_WRITES_A_SECOND = 1000;
/** A split for load is kept this long, so that load which comes in waves does not split and merge each time. */
const BUSY_BOUND_KEPT_MS = 10 * 60_000;

const holdsAll = ({ replica }: LocalCore, space: Space, span: Span) =>
  subtract([span], replica.store.holdings.of(space)).length === 0;

const RECOUNT = new ReplicaRead('recount', (core, { id }: { time: ClusterTime; id: number }) =>
  core.betweenRecords(() => {
    const range = core.state.ranges.get(id);
    if (!range?.guessedAt) return { reply: undefined };
    if (!holdsAll(core, range.space, range)) return null;
    const { rows, bytes } = core.replica.store.documents.measure(range.space, range);
    const { guessedAt } = range;
    const errors = { documents: rows - range.documents, bytes: bytes - range.bytes };
    return { reply: { kind: 'recount', range: id, guessedAt, ...errors } satisfies Recount as Recount | undefined };
  }),
);

interface NthRequest {
  readonly time: ClusterTime;
  readonly space: Space;
  readonly span: Span;
  readonly offset: number;
}

/** The key and the `{_id}` of the document that is so many into a span. */
const NTH = new ReplicaRead('nth', async (core: UpkeepCore, { space, span, offset }: NthRequest) => {
  if (core.replica.store.documents.hasUnsaved(space)) await core.checkpoint();
  core.checkServing();
  const { store, time } = core.replica;
  if (!holdsAll(core, space, span)) return null;
  const at = store.documents.savedKeyAt(space, span, offset);
  // It may have been deleted since, and then the split waits for the next round.
  const bytes = at && store.documents.get(space, at, time);
  return { reply: at && bytes ? { at, bound: Doc.from({ _id: Doc.read(bytes).get('_id') }) } : undefined };
});

export const SPLIT_READS = [RECOUNT, NTH];

/** Replaces a range's guessed counts with true ones. */
export async function recount(core: WriteCore, { id, space, from }: Range): Promise<void> {
  const correction = await RECOUNT.ask(core, { time: core.replica.time, id }, rangeAt(core, space, from));
  if (correction) await core.writer.control(correction);
}

/** A split at the document that is so many past a key of the range, if there is one and it is not the range's first. */
export async function splitAtNth(
  core: UpkeepCore,
  range: Range,
  from: Key,
  offset: number,
  keptMs: number,
): Promise<Split | undefined> {
  const { space, to } = range;
  const request = { time: core.replica.time, space, span: { from, to }, offset };
  const found = await NTH.ask(core, request, rangeAt(core, space, from));
  return found && found.at !== range.from ? { kind: 'split', space, ...found, keptMs } : undefined;
}

interface Streak {
  readonly writeCount: number;
  readonly atMs: number;
  readonly keys: readonly Key[];
}

/** Splits the ranges that this node leads when they outgrow the setting, or stay busy. */
export class Splitter {
  #bytesMax: number | undefined;
  #streaks = new Map<Range, Streak>();

  constructor(private readonly core: UpkeepCore) {}

  async step(): Promise<void> {
    const { state, nodeId, scheduler } = this.core;
    const { ranges, head } = state;
    const { rangeBytesMax } = head.settings;
    const touched = rangeBytesMax === this.#bytesMax ? [...ranges.touched] : ranges.all();
    const led = touched.filter(({ leader }) => leader === nodeId);
    ranges.touched.clear();
    this.#bytesMax = rangeBytesMax;
    this.#streaks = new Map(led.map((range) => [range, this.#sample(range)]));
    const work: Promise<void>[] = [];
    for (const range of led.filter((each) => each.guessedAt || each.bytes > rangeBytesMax || this.#busyAt(each))) {
      work.push(this.#attend(range));
      await scheduler.yield();
    }
    await Promise.all(work);
  }

  async #attend(range: Range): Promise<void> {
    const { core } = this;
    const { ranges, head } = core.state;
    try {
      if (range.guessedAt) await recount(core, range);
      if (range.guessedAt || ranges.get(range.id) !== range) return;
      const isLarge = range.bytes > head.settings.rangeBytesMax && range.documents > 1;
      const busyAt = this.#busyAt(range);
      let split: Split | undefined;
      if (isLarge) split = await splitAtNth(core, range, range.from, range.documents >> 1, 0);
      else if (busyAt) split = await splitAtNth(core, range, busyAt, 0, BUSY_BOUND_KEPT_MS);
      if (!split || split.bound.byteLength > BOUND_BYTES_MAX) return;
      this.#streaks.delete(range);
      await core.writer.control(split);
    } catch (error) {
      if (!(error instanceof CommandError)) throw error;
      ranges.touched.add(range);
    }
  }

  #sample(range: Range): Streak {
    const { writeCount, lastWrittenKey } = range;
    const atMs = this.core.clock.monotonicMs();
    const last = this.#streaks.get(range);
    const isBusy = last && 1000 * (writeCount - last.writeCount) >= BUSY_WRITES_A_SECOND * (atMs - last.atMs);
    return { writeCount, atMs, keys: isBusy ? [...last.keys, lastWrittenKey].slice(-BUSY_SAMPLES) : [] };
  }

  /** The key that halves its load. No split spreads writes to one document, or to ever higher keys. */
  #busyAt(range: Range): Key | undefined {
    const { keys = [] } = this.#streaks.get(range) ?? {};
    if (keys.length < BUSY_SAMPLES || !this.core.state.head.settings.balances) return undefined;
    const sorted = keys.toSorted();
    const middle = sorted[BUSY_SAMPLES >> 1] as Key;
    const isSpread = sorted.some((key, at) => key !== keys[at]) && middle !== sorted[0];
    return isSpread && middle > range.from && middle < range.to ? middle : undefined;
  }
}
