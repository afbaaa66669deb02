import { Doc } from '../../base/bson/document.js';
import { formatValue } from '../../base/bson/format.js';
import { encodeKey, KEY_END, type Key } from '../../base/bson/key.js';
import { MAX_KEY, MIN_KEY, type Value } from '../../base/bson/value.js';
import { CommandError } from '../../base/errors.js';
import { BOUND_BYTES_MAX } from '../../base/limits.js';
import type { Namespace } from '../../base/namespace.js';
import type { NodeId } from '../../base/peers.js';
import { sleep } from '../../base/time/clock.js';
import type { UpkeepCore } from '../../cluster/core.js';
import { existing, notAView } from '../../execution/schema/change.js';
import { type Control, isApplied, type Place, type Split } from '../../storage/journal/record.js';
import type { Collection } from '../../storage/state/collection.js';
import { areSameNodes, goalOf } from '../../storage/state/placements.js';
import type { Range } from '../../storage/state/ranges.js';
import type { Space } from '../../storage/store/tables/versioned-table.js';
import { recount, splitAtNth } from './splitter.js';

/** For how long the balancer leaves alone what an operator has chosen. */
const BOUND_KEPT_MS = 60 * 60_000;
const LEADER_KEPT_MS = 10 * 60_000;
const MOVE_POLL_MS = 20;

export interface RangeInfo {
  readonly id: number;
  readonly namespace: Namespace;
  readonly min: Value;
  readonly max: Value;
  readonly leader: NodeId;
  readonly replicas: readonly NodeId[];
  /** The replicas that it is being moved to. */
  readonly movingTo: readonly NodeId[] | undefined;
  readonly documents: number;
  readonly bytes: number;
}

/** What to append next. None means that the goal is reached, and an empty list that a move has yet to end. */
type Decision = readonly Control[] | undefined;

/** MinKey and MaxKey name the two ends of the key space. */
const boundaryOf = (id: Value): Key => (id === MIN_KEY ? '' : id === MAX_KEY ? KEY_END : encodeKey(id));

/** What an operator does to ranges: lists, splits and merges them, and moves their leadership. No stream notices. */
export class Ranges {
  constructor(private readonly core: UpkeepCore) {}

  /** Lists the ranges of every collection, those of one, or the one range of it that holds an `_id`. */
  async list(namespace?: Namespace, holding?: Value): Promise<RangeInfo[]> {
    const { ranges, catalog } = this.core.state;
    await this.core.barrier();
    return (namespace ? [this.#collection(namespace)] : catalog.list()).flatMap((collection) => {
      const wanted = holding === undefined ? undefined : this.#holding(collection.space, holding);
      return ranges.of(collection.space).flatMap((range, at, all) => {
        if (wanted && wanted !== range) return [];
        const { id, leader, documents, bytes } = range;
        const { replicas, move } = ranges.placementOf(range);
        const min = range.bound.get('_id') as Value;
        const max = at + 1 < all.length ? (all[at + 1]?.bound.get('_id') as Value) : MAX_KEY;
        const movingTo = move?.target;
        return [{ id, namespace: collection.namespace, min, max, leader, replicas, movingTo, documents, bytes }];
      });
    });
  }

  /** Splits at that `_id`. It is no error if a range begins there already, so a retry is harmless. */
  splitAt(namespace: Namespace, id: Value): Promise<void> {
    return this.#change('split', namespace, (space) => {
      if (id === MIN_KEY || id === MAX_KEY) {
        throw new CommandError('BadValue', `Cannot split at ${formatValue(id)}, which is an end`);
      }
      return this.#holding(space, id).from === encodeKey(id) ? undefined : [splitOf(space, id)];
    });
  }

  /** Splits the range that holds the `_id` at its middle document. */
  splitInHalf(namespace: Namespace, holding: Value): Promise<void> {
    return this.#change('split', namespace, async (space) => {
      const range = this.#holding(space, holding);
      if (range.guessedAt) await recount(this.core, range);
      const middle = range.documents > 1 && (await splitAtNth(this.core, range, range.from, range.documents >> 1, 0));
      if (middle) return [splitOf(space, middle.bound.get('_id') as Value)];
      throw new CommandError(
        'IllegalOperation',
        `Cannot find the middle of a range of ${namespace} that has fewer than two documents`,
      );
    });
  }

  /** Brings the ranges to the nodes of the first, and joins them to it as they arrive. */
  merge(namespace: Namespace, min: Value, max: Value): Promise<void> {
    const { ranges } = this.core.state;
    const [from, to] = [boundaryOf(min), boundaryOf(max)];
    let hasBegun = false;
    return this.#change(undefined, namespace, (space) => {
      const [first, ...others] = ranges.of(space).filter((range) => range.from >= from && range.to <= to);
      if (first?.from !== from || (others.at(-1) ?? first).to !== to) {
        const problem = hasBegun ? 'are no longer' : 'are not';
        const bounds = `${formatValue(min)} and ${formatValue(max)}`;
        throw new CommandError('IllegalOperation', `${bounds} ${problem} boundaries of ranges of ${namespace}`);
      }
      if (others.length === 0) return undefined;
      hasBegun = true;
      const apartAt = others.findIndex((other) => !ranges.areTogether(first, other));
      const last = others[apartAt < 0 ? others.length - 1 : apartAt - 1];
      if (last) return [{ kind: 'merge', space, span: { from, to: last.to } }];
      return [first, ...others].flatMap((range) => this.#bring(range, goalOf(ranges.placementOf(first))));
    });
  }

  /**
   * Of the range that holds `min`. Given a `max` within that range, it is first split to exactly those bounds. A node
   * that is no replica first takes the place of the present leader's.
   */
  transfer(namespace: Namespace, min: Value, max: Value | undefined, leader: NodeId): Promise<void> {
    const { members, ranges, head } = this.core.state;
    return this.#change('lead', namespace, (space) => {
      const range = this.#holding(space, min);
      const member = members.get(leader);
      if (range.leader !== leader && !members.isLive(member)) {
        throw new CommandError('ShardNotFound', `${JSON.stringify(leader)} is not a live node of this cluster`);
      }
      if (max !== undefined && (boundaryOf(max) > range.to || boundaryOf(max) <= boundaryOf(min))) {
        const bounds = `${formatValue(min)} to ${formatValue(max)}`;
        throw new CommandError('BadValue', `${bounds} is not within one range of ${namespace}`);
      }
      if (range.leader === leader) return undefined;
      if (max !== undefined && boundaryOf(min) !== range.from) return [splitOf(space, min)];
      if (max !== undefined && boundaryOf(max) !== range.to) return [splitOf(space, max)];
      const placement = ranges.placementOf(range);
      const goal = goalOf(placement);
      if (goal.includes(leader) && placement.replicas.includes(leader)) {
        return [{ kind: 'lead', range: range.id, leader, replacesEpoch: range.epoch, keptMs: LEADER_KEPT_MS }];
      }
      if (member && !members.takesData(member)) {
        throw new CommandError('IllegalOperation', `${leader} stores no data, so it cannot lead a range`);
      }
      const leaderLast = goal.toSorted((a, b) => Number(a === range.leader) - Number(b === range.leader));
      return this.#bring(
        range,
        goal.includes(leader) ? goal : [leader, ...leaderLast].slice(0, head.settings.replicas),
      );
    });
  }

  /** Starts moving a range to these nodes, unless it is there or on its way. Throws if the move could not end. */
  #bring(range: Range, target: readonly NodeId[]): Place[] {
    const { ranges, members } = this.core.state;
    const placement = ranges.placementOf(range);
    const { replicas, move, placedAt } = placement;
    if (!move && areSameNodes(replicas, target)) return [];
    const isDown = (node: NodeId) => !members.isLive(members.get(node));
    const down = replicas.every(isDown) ? replicas : target.filter(isDown);
    if (down.length > 0 || replicas.length === 0) {
      throw new CommandError('IllegalOperation', `Range ${range.id} cannot move while ${down.join(', ')} is not live`);
    }
    if (areSameNodes(goalOf(placement), target)) return [];
    return [{ kind: 'place', of: 'range', item: range.id, replaces: placedAt, target }];
  }

  #collection(namespace: Namespace): Collection {
    return notAView(existing(this.core, namespace));
  }

  #holding(space: Space, id: Value): Range {
    return this.core.state.ranges.holding(space, encodeKey(id)) as Range;
  }

  /** Decides again after each step, until there is nothing to do or a control of the `last` kind has applied. */
  async #change(
    last: Control['kind'] | undefined,
    namespace: Namespace,
    decide: (space: Space) => Decision | Promise<Decision>,
  ): Promise<void> {
    const { core } = this;
    await core.barrier();
    for (;;) {
      core.checkServing();
      const controls = await decide(this.#collection(namespace).space);
      if (!controls) return;
      const [control] = controls;
      const [verdict] = await Promise.all(controls.map((each) => core.writer.control(each)));
      if (!control) await sleep(core.clock, MOVE_POLL_MS);
      else if (isApplied(verdict) && control.kind === 'split') await this.#recountAround(control);
      if (isApplied(verdict) && control?.kind === last) return;
    }
  }

  /** Counts both halves now. Their leader would do so in a moment, but the operator is about to look. */
  async #recountAround({ space, at }: Split): Promise<void> {
    const halves = this.core.state.ranges.of(space).filter(({ from, to }) => from === at || to === at);
    await Promise.all(halves.map((half) => half.guessedAt && recount(this.core, half))).catch((error) => {
      if (!(error instanceof CommandError)) throw error;
      this.core.log.warn({ reason: error.message }, 'could not count the halves of a split; their leader will');
    });
  }
}

function splitOf(space: Space, id: Value): Split {
  const bound = Doc.from({ _id: id });
  if (bound.byteLength > BOUND_BYTES_MAX) {
    throw new CommandError('BadValue', `A boundary may have at most ${BOUND_BYTES_MAX} bytes`);
  }
  return { kind: 'split', space, at: encodeKey(id), bound, keptMs: BOUND_KEPT_MS };
}
