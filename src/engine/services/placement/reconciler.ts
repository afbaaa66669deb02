import { CommandError } from '../../base/errors.js';
import { coalesce, intersect, subtract } from '../../base/keys/spans.js';
import { sleep } from '../../base/time/clock.js';
import type { Admission } from '../../cluster/admission.js';
import type { UpkeepCore } from '../../cluster/core.js';
import type { Replica } from '../../storage/apply/replica.js';
import type { Copy } from '../../storage/history/archive/files.js';
import type { Hold, Lack } from '../../storage/journal/record.js';
import { ITEM_KINDS, type ItemKind, isAssigned } from '../../storage/state/placements.js';
import type { Range } from '../../storage/state/ranges.js';
import type { Segment } from '../../storage/state/segments.js';
import { placementsOf } from '../../storage/state/siting.js';
import { copyChunk } from './copy-range.js';
import { copySegment } from './copy-segment.js';

/** Finished copies are saved and reported together, at least this often. */
const ROUND_MS = 500;
/** A serving node rests this many times as long as each piece took, so that streams stay prompt on both ends. */
const REST_FACTOR = 2;
const REST_MS_MAX = 100;
/** What one more chunk or piece may take on disk. */
const PIECE_BYTES = 1024 * 1024;

/** Makes this node's store match what the cluster has placed on it: copies what is missing, and lets go of the rest. */
export class Reconciler {
  /** The versions of the placements at which there was nothing left to do. */
  #settledAt: string | undefined;
  /** Damaged copies that nothing can replace, and that the log has told of. */
  readonly #irreplaceable = new WeakSet<Copy>();
  #isServing = false;
  #restedMs = 0;

  constructor(
    private readonly core: UpkeepCore,
    private readonly admission: Admission,
  ) {}

  /** Tells the cluster which ranges and segments it wrongly believes to be on this node. */
  async reportLacks(): Promise<void> {
    await Promise.all(this.#survey().lacks.map((lack) => this.core.writer.control(lack)));
  }

  /** Copies at full speed, before the node serves. It gives up on what no running node has. */
  async catchUp(): Promise<void> {
    const isCutOff = (error: unknown) => error instanceof CommandError && error.is('InterruptedDueToReplStateChange');
    for (let mayProgress = true; mayProgress; ) {
      try {
        mayProgress = await this.reconcile();
      } catch (error) {
        if (!isCutOff(error)) throw error;
        await sleep(this.core.clock, ROUND_MS);
      }
    }
    this.#isServing = true;
  }

  /** Returns whether it made progress, and so may make more at once. */
  async reconcile(): Promise<boolean> {
    const { core } = this;
    await this.#releaseDamaged();
    const versions = ITEM_KINDS.map((kind) => placementsOf(core.state, kind).version).join();
    if (versions === this.#settledAt) return false;
    await core.change((replica) => this.#releaseSurplus(replica));
    const { lacks, awaited } = this.#survey();
    if (lacks.length + awaited.length === 0) this.#settledAt = versions;
    const reports = lacks.length > 0 ? lacks : await this.#fetch(awaited);
    if (reports.length > lacks.length) await core.checkpoint();
    core.checkServing();
    await Promise.all(reports.map((report) => core.writer.control(report)));
    return reports.length > 0;
  }

  /** Lets go of damaged segments that another node has. This node then lacks them, and so copies them again. */
  async #releaseDamaged(): Promise<void> {
    const { core } = this;
    const { history } = core.replica;
    for (const [copy, { message }] of history.damaged) {
      history.damaged.delete(copy);
      if (history.archive.files.get(copy.segment) !== copy) continue;
      if (history.isSpare(copy)) {
        core.log.warn({ reason: message }, 'replacing a damaged segment of history from another node');
        await core.change((replica) => replica.history.archive.release(copy));
        this.#settledAt = undefined;
      } else if (!this.#irreplaceable.has(copy)) {
        core.log.warn({ reason: message }, 'the only copy of a segment is damaged; streams that need it will fail');
        this.#irreplaceable.add(copy);
      }
    }
  }

  #releaseSurplus(replica: Replica): void {
    const { state, nodeId } = this.core;
    const { holdings } = replica.store;
    for (const space of holdings.spaces()) {
      const others = state.ranges.of(space).filter((range) => !isAssigned(state.ranges.placementOf(range), nodeId));
      holdings.release(space, coalesce(others));
    }
    const { archive } = replica.history;
    for (const copy of archive.files.all()) {
      const placement = state.segments.placements.get(copy.segment);
      if (!placement) archive.files.discard(copy);
      else if (!isAssigned(placement, nodeId)) archive.release(copy);
      else if (copy.images > 0 && state.segments.get(copy.segment)?.imageBytes === 0) archive.files.discardImages(copy);
    }
  }

  #survey(): { lacks: Lack[]; awaited: Hold[] } {
    const { state, nodeId } = this.core;
    const lacks: Lack[] = [];
    const awaited: Hold[] = [];
    for (const of of ITEM_KINDS) {
      for (const [item, { replicas, move, placedAt }] of placementsOf(state, of).entries()) {
        if (replicas.includes(nodeId) && !this.#has(of, item)) lacks.push({ kind: 'lack', of, item });
        else if (move?.awaited.includes(nodeId)) awaited.push({ kind: 'hold', of, item, placedAt });
      }
    }
    return { lacks, awaited };
  }

  /** Copies the awaited items for one round, and returns those that this node now has. */
  async #fetch(awaited: readonly Hold[]): Promise<Hold[]> {
    const { clock, state } = this.core;
    const done: Hold[] = [];
    const untilMs = clock.monotonicMs() + ROUND_MS;
    this.#restedMs = clock.monotonicMs();
    for (const hold of awaited) {
      const isWanted = () => placementsOf(state, hold.of).get(hold.item)?.placedAt === hold.placedAt;
      if (!this.#canGet(hold)) continue;
      try {
        while (isWanted() && !this.#has(hold.of, hold.item)) await this.#copySome(hold);
        if (isWanted()) done.push(hold);
      } catch (error) {
        // Its holders are away, or this disk is full. The next round tries again, and `status` shows it waiting.
        if (!(error instanceof CommandError)) throw error;
        this.core.checkServing();
      }
      if (done.length > 0 && clock.monotonicMs() > untilMs) break;
    }
    return done;
  }

  #canGet({ of, item }: Hold): boolean {
    const { state, links } = this.core;
    return (
      placementsOf(state, of)
        .get(item)
        ?.replicas.some((node) => links.isUp(node)) === true
    );
  }

  async #copySome({ of, item }: Hold): Promise<void> {
    const { core } = this;
    const { ranges, segments, catalog } = core.state;
    if (of === 'segment') return copySegment(core, segments.get(item) as Segment, () => this.#pace());
    const range = ranges.get(item) as Range;
    const [span] = this.#missingOf(range);
    const collection = catalog.inSpace(range.space);
    const isBeingDeleted = intersect([range], core.replica.store.holdings.releasedOf(range.space)).length > 0;
    if (isBeingDeleted) await core.changeInSlices(({ documents }) => documents.deleteSomeReleased());
    else if (span && collection) await copyChunk(core, collection, span);
    await this.#pace();
  }

  async #pace(): Promise<void> {
    const { clock } = this.core;
    this.admission.admit(PIECE_BYTES, true);
    const restMs = Math.min(REST_FACTOR * (clock.monotonicMs() - this.#restedMs), REST_MS_MAX);
    await (this.#isServing ? sleep(clock, restMs) : clock.turn());
    this.core.checkServing();
    this.#restedMs = clock.monotonicMs();
  }

  #has(kind: ItemKind, item: number): boolean {
    const { state, replica } = this.core;
    if (kind === 'segment') return replica.history.archive.files.get(item) !== undefined;
    return this.#missingOf(state.ranges.get(item) as Range).length === 0;
  }

  #missingOf({ space, from, to }: Range) {
    return subtract([{ from, to }], this.core.replica.store.holdings.of(space));
  }
}
