import { CHUNK_BYTES_MAX, CHUNK_MS_MAX } from '../../../base/limits.js';
import { MEMORY, SMALL_BYTES_MAX } from '../../../base/memory.js';
import type { Origin } from '../../../base/origin.js';
import { Reservation } from '../../../base/structures/memory-pool.js';
import type { ClusterTime } from '../../../base/time/cluster-time.js';
import type { Operation } from '../../../base/time/operation.js';
import { isTooOld } from '../../../cluster/replica-read.js';
import type { Proposal } from '../../../storage/journal/proposal.js';
import { isApplied } from '../../../storage/journal/record.js';
import { createCollection } from '../../schema/collections.js';
import { Dependencies } from '../evaluate/dependencies.js';
import { Evaluation } from '../evaluate/evaluation.js';
import type { Need, NeedsMatches } from '../evaluate/needs.js';
import type { Start } from '../evaluate/tally.js';
import type { Target } from '../evaluate/target.js';
import { View } from '../evaluate/view.js';
import { WriteSet } from '../evaluate/write-set.js';
import { Fetcher } from '../fetch/fetcher.js';
import type { Intent } from '../intents.js';
import type { WriteRequest, WriteResult } from '../request.js';
import { Contention } from './contention.js';
import type { WriteServices } from './services.js';
import { Steps } from './steps.js';

/** A search that took longer than this is not run again when its write loses a race. Its matches are tested again. */
const SLOW_SEARCH_MS = 100;

/**
 * A write command outside a transaction, on the node that evaluates it: the one loop that fetches, evaluates, proposes
 * and retries. The command commits in chunks that carry its progress. A chunk that turns out void is evaluated again,
 * unseen by the client.
 */
export class PlainWrite {
  readonly #steps: Steps;
  readonly #fetcher: Fetcher;
  readonly #contention: Contention;
  /** Whether this node has applied every write that was acknowledged before this one began. */
  #isFresh = false;
  /** The statement whose search began a chunk. Such a search outlasts the chunk. */
  #searched: Target | undefined;
  /** Once a search has been slow, each begins a chunk, so that no changes grow stale while it runs. */
  #hasSlowSearches = false;
  /** Held from a large chunk's proposal to its verdict, or taken for it while it waits to run again. */
  #room: Reservation | undefined;
  readonly #origin: Origin;

  constructor(
    private readonly services: WriteServices,
    private readonly request: WriteRequest,
    private readonly operation: Operation,
  ) {
    this.#origin = request.origin ?? services.core.origins.next('write');
    this.#steps = new Steps(services.core.state.sessions, request);
    this.#fetcher = new Fetcher(services.core, operation);
    this.#contention = new Contention(services.locks, operation);
  }

  async run(): Promise<WriteResult> {
    try {
      for (let start = this.#steps.next(); start; start = this.#steps.next()) {
        if (this.operation.mustPause) await this.operation.yield();
        await this.#attempt(this.#begin(start)).catch((error) => this.#recover(error));
      }
      return this.#steps.result;
    } finally {
      this.#fetcher.endSearches();
      this.#contention.release();
      this.#room?.release();
    }
  }

  #begin(start: Start): Evaluation {
    const { core, pending } = this.services;
    this.#searched?.candidates.rewind();
    return new Evaluation(core, {
      request: this.request,
      operation: this.operation,
      writeSet: new WriteSet(new View(core, core.replica.time), new Dependencies(pending)),
      isInTransaction: false,
      changesMax: this.#contention.changesMax,
      bytesMax: CHUNK_BYTES_MAX,
      start,
      searched: this.#searched,
    });
  }

  /** Commits one chunk, or returns without, having waited for whatever stood in its way. */
  async #attempt(evaluation: Evaluation): Promise<void> {
    const { core, locks } = this.services;
    const { writeSet } = evaluation;
    const { keys, dependencies } = writeSet;
    for (let need = evaluation.advance(); need && !this.#endsChunk(evaluation, need); need = evaluation.advance()) {
      if (!(await this.#provide(evaluation, need))) return;
    }
    if (evaluation.restsOnAbsence && !this.#isFresh && !(await this.#confirmFresh(writeSet))) return;
    // A write with an id may have another attempt on its way, which must not act once this one has answered. So its
    // steps are committed even if they change nothing.
    if (keys.length === 0 && !this.request.id) return this.#acceptUnchanged(evaluation);
    const { owner } = this.#contention;
    const takenElsewhere = locks.areAnyElsewhere(keys) ? await locks.firstTakenElsewhere(keys, owner) : undefined;

    // Nothing is awaited between these checks and the proposal.
    const lost =
      takenElsewhere ?? locks.firstTakenHere(keys, owner) ?? keys.find((key) => dependencies?.isOvertaken(key));
    if (lost) return this.#lose(writeSet, lost);
    const turnForRoom = this.#reserveRoom(writeSet.bytes + writeSet.entryBytes);
    if (turnForRoom) return this.operation.wait(turnForRoom);
    const verdict = await this.operation.finish(this.#propose(evaluation).promise);

    this.#room?.release();
    if (!isApplied(verdict)) return this.#lose(writeSet);
    this.#accept(evaluation, verdict);
    for (const namespace of writeSet.ownWrites.keys()) {
      if (core.state.catalog.get(namespace)?.cap)
        await this.operation.wait(this.services.evictor.evictOverflow(namespace));
    }
  }

  /** Whether what has been evaluated so far is to be committed before the need is met. */
  #endsChunk({ stepCount, startedMs }: Evaluation, need: Need): boolean {
    if (stepCount === 0) return false;
    if (this.services.core.clock.monotonicMs() - startedMs > CHUNK_MS_MAX) return true;
    if (need.need !== 'matches' || need.target === this.#searched) return false;
    // A write set cannot show its own changes in a capped collection's order.
    return this.#hasSlowSearches || need.target.statement.multi || need.target.collection?.cap !== undefined;
  }

  /** Returns whether the evaluation can go on. If not, the next attempt begins with a newer snapshot. */
  async #provide(evaluation: Evaluation, need: Need): Promise<boolean> {
    const { operation } = this;
    switch (need.need) {
      case 'collection':
        await operation.wait(createCollection(this.services.core, need.namespace, undefined, this.#origin));
        return false;
      case 'verdict':
        if (!this.#contention.owner) await this.#contention.waitFor([need.pending.intent]);
        await operation.wait(Promise.allSettled([need.pending.proposal.promise]));
        return false;
      case 'matches':
        return this.#search(evaluation, need);
      default:
        await this.#fetcher.provide(evaluation, need);
        return true;
    }
  }

  async #search(evaluation: Evaluation, need: NeedsMatches): Promise<boolean> {
    const { clock } = this.services.core;
    if (!this.#isFresh && !(await this.#confirmFresh(evaluation.writeSet))) return false;
    if (evaluation.stepCount === 0) this.#searched = need.target;
    const [startedMs, statement] = [clock.monotonicMs(), evaluation.progress.next];
    await this.#fetcher.provide(evaluation, need, this.#searched);
    // A search that has failed cannot go on, and must not be taken for complete by a later attempt.
    if (evaluation.progress.next !== statement && this.#searched === need.target) this.#searched = undefined;
    this.#hasSlowSearches ||= clock.monotonicMs() - startedMs > SLOW_SEARCH_MS;
    // A write set that has nothing to lose starts again from the present, however long the search has taken.
    return evaluation.stepCount > 0;
  }

  /** No guard can check that something is absent, so such a write waits for a barrier, as a read does. */
  async #confirmFresh({ view }: WriteSet): Promise<boolean> {
    const { core } = this.services;
    await this.operation.wait(core.barrier());
    this.#isFresh = true;
    return view.time === core.replica.time;
  }

  /** A short command can make a large commit. While the journal is behind, it waits without holding its write set. */
  #reserveRoom(bytes: number): Promise<void> | undefined {
    if (bytes <= SMALL_BYTES_MAX || this.#room?.bytes) return undefined;
    this.#room ??= new Reservation(MEMORY.commits);
    return this.#room.request(bytes);
  }

  #propose({ writeSet, progress }: Evaluation): Proposal {
    const { core, pending, admission } = this.services;
    admission.admit(writeSet.bytes, writeSet.effects[0]?.kind === 'delete');
    const origin = this.#steps.continued(this.#origin);
    const commit = writeSet.toCommit(this.#steps.stepOf(progress, origin), origin);
    const proposal = core.writer.commit(commit, writeSet.view.time, writeSet.dependencies?.byProposal);
    pending.add(writeSet.intents, proposal);
    this.#contention.proposed();
    return proposal;
  }

  /** An answer that changes nothing stands only if the commits that it was read from do. */
  async #acceptUnchanged(evaluation: Evaluation): Promise<void> {
    const proposals = [...(evaluation.writeSet.dependencies?.byProposal?.keys() ?? [])];
    const verdicts = await this.operation.finish(Promise.all(proposals.map(({ promise }) => promise)));
    if (verdicts.every(isApplied)) this.#accept(evaluation, this.services.core.replica.time);
  }

  #accept({ progress }: Evaluation, time: ClusterTime): void {
    this.#steps.add(progress, time);
    this.#contention.win();
    if (this.#searched?.statement === this.request.statements[progress.next]) this.#searched?.candidates.dropPassed();
    else this.#searched = undefined;
  }

  async #lose(writeSet: WriteSet, lost?: Intent): Promise<void> {
    this.#room?.release();
    if (!this.#hasSlowSearches && !this.#searched?.statement.multi) this.#searched = undefined;
    // Another attempt of this very write may have been the one that won.
    if (this.#steps.next()) await this.#contention.lose(writeSet, lost);
  }

  /** A long search outlasts a snapshot, and a replica that has just taken over lacks versions that are not old at all. */
  #recover(error: unknown): void {
    if (!isTooOld(error)) throw error;
    this.#hasSlowSearches = true;
    this.#searched = undefined;
  }
}
