import { Doc } from '../bson/document.js';
import { formatValue } from '../bson/format.js';
import { encodeKey, KEY_END, type Key } from '../bson/key.js';
import { MAX_KEY, MIN_KEY, type Value } from '../bson/value.js';
import type { Core } from '../core.js';
import { CommandError } from '../errors.js';
import { isApplied, type RangeChange } from '../journal/record.js';
import { BOUND_BYTES_MAX } from '../limits.js';
import type { Namespace } from '../namespace.js';
import { existing, notAView } from '../schema/change.js';
import type { Collection } from '../state/collection.js';
import type { Range } from '../state/ranges.js';
import type { Space } from '../store/versioned-table.js';
import type { NodeId } from './peers.js';

export interface RangeInfo {
  readonly id: number;
  readonly namespace: Namespace;
  readonly min: Value;
  readonly max: Value;
  readonly leader: NodeId;
  readonly replicas: readonly NodeId[];
  readonly documents: number;
  readonly bytes: number;
}

/** MinKey and MaxKey name the two ends of the key space. */
const boundaryOf = (id: Value): Key => (id === MIN_KEY ? '' : id === MAX_KEY ? KEY_END : encodeKey(id));

/** Lists, splits and merges ranges, and moves their leadership. Each change is one record, and no stream notices. */
export class Ranges {
  constructor(private readonly core: Core) {}

  /** Of every collection, of one, or the one range of it that holds an `_id`. */
  async list(namespace?: Namespace, holding?: Value): Promise<RangeInfo[]> {
    const { state } = this.core;
    await this.core.barrier();
    const replicas = state.members.list().map(({ id }) => id);
    return (namespace ? [this.#collection(namespace)] : state.catalog.list()).flatMap((collection) => {
      const wanted = holding === undefined ? undefined : state.ranges.holding(collection.space, encodeKey(holding));
      return state.ranges.of(collection.space).flatMap((range, at, all) => {
        const { id, leader, documents, bytes } = range;
        const [min, max] = [
          range.bound.get('_id') as Value,
          at + 1 < all.length ? (all[at + 1]?.bound.get('_id') as Value) : MAX_KEY,
        ];
        return wanted && wanted !== range
          ? []
          : [{ id, namespace: collection.namespace, min, max, leader, replicas, documents, bytes }];
      });
    });
  }

  /** At that `_id`. It is no error if a range begins there already, so a retry is harmless. */
  splitAt(namespace: Namespace, id: Value): Promise<void> {
    return this.#change('split', namespace, (space) => {
      if (id === MIN_KEY || id === MAX_KEY) {
        throw new CommandError('BadValue', `Cannot split at ${formatValue(id)}, which is an end`);
      }
      const at = encodeKey(id);
      return this.core.state.ranges.holding(space, at)?.from === at ? undefined : splitOf(space, id);
    });
  }

  /** The range that holds the `_id`, at its middle document. */
  splitInHalf(namespace: Namespace, holding: Value): Promise<void> {
    return this.#change('split', namespace, (space) => {
      const id = this.#middleOf(space, this.#holding(space, holding));
      if (id !== undefined) return splitOf(space, id);
      throw new CommandError(
        'IllegalOperation',
        `Cannot find the middle of a range of ${namespace} that has fewer than two documents`,
      );
    });
  }

  merge(namespace: Namespace, min: Value, max: Value): Promise<void> {
    return this.#change('merge', namespace, (space) => {
      const span = { from: boundaryOf(min), to: boundaryOf(max) };
      const joined = this.core.state.ranges.of(space).filter(({ from, to }) => from >= span.from && to <= span.to);
      if (joined[0]?.from === span.from && joined.at(-1)?.to === span.to) {
        return joined.length > 1 ? { kind: 'merge', space, span } : undefined;
      }
      throw new CommandError(
        'IllegalOperation',
        `${formatValue(min)} and ${formatValue(max)} are not boundaries of ranges of ${namespace}`,
      );
    });
  }

  /** Of the range that holds `min`. Given a `max` within that range, it is first split to exactly those bounds. */
  async transfer(namespace: Namespace, min: Value, max: Value | undefined, leader: NodeId): Promise<void> {
    await this.#change('lead', namespace, (space) => {
      const { members } = this.core.state;
      const range = this.#holding(space, min);
      if (range.leader !== leader && !members.isLive(members.get(leader))) {
        throw new CommandError('ShardNotFound', `${JSON.stringify(leader)} is not a live node of this cluster`);
      }
      if (max !== undefined && (boundaryOf(max) > range.to || boundaryOf(max) <= boundaryOf(min))) {
        throw new CommandError(
          'BadValue',
          `${formatValue(min)} to ${formatValue(max)} is not within one range of ${namespace}`,
        );
      }
      if (range.leader === leader) return undefined;
      if (max !== undefined && boundaryOf(min) !== range.from) return splitOf(space, min);
      if (max !== undefined && boundaryOf(max) !== range.to) return splitOf(space, max);
      return { kind: 'lead', space, range: range.id, leader, replacesEpoch: range.epoch };
    });
  }

  /** Halves the ranges that this node leads and that have outgrown the setting. */
  async splitLarge(): Promise<void> {
    const { state, nodeId, writer } = this.core;
    for (const { space, range } of state.ranges.all()) {
      if (range.leader !== nodeId || range.bytes <= state.head.settings.rangeBytesMax) continue;
      const id = this.#middleOf(space, range);
      if (id !== undefined && Doc.from({ _id: id }).byteLength <= BOUND_BYTES_MAX) {
        await writer.control(splitOf(space, id));
      }
    }
  }

  #collection(namespace: Namespace): Collection {
    return notAView(existing(this.core, namespace));
  }

  #holding(space: Space, id: Value): Range {
    return this.core.state.ranges.holding(space, encodeKey(id)) as Range;
  }

  #middleOf(space: Space, range: Range): Value | undefined {
    const { store, time } = this.core.replica;
    const key = range.documents > 1 ? store.documents.keyAt(space, range, range.documents >> 1) : undefined;
    return key && Doc.read(store.documents.get(space, key, time) as Buffer).get('_id');
  }

  async #change(
    goal: RangeChange['kind'],
    namespace: Namespace,
    decide: (space: Space) => RangeChange | undefined,
  ): Promise<void> {
    await this.core.barrier();
    for (;;) {
      const change = decide(this.#collection(namespace).space);
      if (!change) return;
      // A transfer may take splits first, which are not its goal.
      if (isApplied(await this.core.writer.control(change)) && change.kind === goal) return;
    }
  }
}

function splitOf(space: Space, id: Value): RangeChange {
  const bound = Doc.from({ _id: id });
  if (bound.byteLength > BOUND_BYTES_MAX) {
    throw new CommandError('BadValue', `A boundary may have at most ${BOUND_BYTES_MAX} bytes`);
  }
  return { kind: 'split', space, at: encodeKey(id), bound };
}
