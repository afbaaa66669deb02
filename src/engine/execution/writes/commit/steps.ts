import { type Origin, operationOf } from '../../../base/origin.js';
import type { ClusterTime } from '../../../base/time/cluster-time.js';
import type { Progress, Step } from '../../../storage/journal/record.js';
import { type Sessions, txnNumberSpent } from '../../../storage/state/sessions.js';
import type { Start } from '../evaluate/tally.js';
import { totalOf, type WriteRequest, type WriteResult } from '../request.js';

/**
 * The commits that a plain write has made so far. A write with an id finds them in its session's record, whichever
 * attempt made them, on whichever node.
 *
 * They fall into rounds. The first runs every statement. As in MongoDB, a client's retry of a write that ended with
 * errors adds a round, which runs the statements that failed or were not reached.
 */
export class Steps {
  readonly #outcomes: Progress[] = [];
  #time: ClusterTime = 0;
  /** The latest round in which another attempt has met an error. */
  #roundFailedElsewhere: number | undefined;
  #failed: { readonly round: number; readonly statements: number[] } | undefined;

  constructor(
    private readonly sessions: Sessions,
    private readonly request: WriteRequest,
  ) {}

  get count(): number {
    return this.#outcomes.length;
  }

  /** Where the next commit begins, unless the write is done. It first takes up what other attempts have committed. */
  next(): Start | undefined {
    this.#recall();
    const { statements, ordered, rerunsAfter } = this.request;
    const last = this.#outcomes.at(-1);
    if (!last) return statements.length > 0 ? { next: 0 } : undefined;
    const { round = 0, upsertedBytes } = last;
    if (last.next < statements.length)
      return round > 0 && !ordered ? { ...last, only: this.#failedIn(round - 1) } : last;
    const failed = rerunsAfter === this.count ? this.#failedIn(round) : [];
    if (failed[0] === undefined) return undefined;
    return { round: round + 1, next: failed[0], upsertedBytes, only: ordered ? undefined : failed };
  }

  /** A client's retry comes with an origin of its own, and goes on under the id that the write began with. */
  continued(origin: Origin): Origin {
    const operation = this.#outcomes.at(-1)?.operation;
    return operation && operation !== operationOf(origin) ? origin.with('operation', operation) : origin;
  }

  /** What a commit with this outcome adds to the session's record. */
  stepOf(outcome: Progress, origin: Origin): Step | undefined {
    const { id, statements } = this.request;
    if (id && (outcome.next < statements.length || outcome.errors)) outcome.operation = operationOf(origin);
    return id && { session: id.session, txnNumber: id.txnNumber, number: this.count, outcome };
  }

  add(outcome: Progress, time: ClusterTime): void {
    this.#outcomes.push(outcome);
    this.#time = time;
  }

  get result(): WriteResult {
    const total = totalOf(this.#outcomes, this.#time);
    const hasOldErrors = this.#roundFailedElsewhere === (this.#outcomes.at(-1)?.round ?? 0);
    return hasOldErrors ? { ...total, rerunsAfter: this.count } : total;
  }

  #recall(): void {
    const { id } = this.request;
    const record = id && this.sessions.find(id);
    if (!record || record.outcomes.length <= this.count) return;
    for (const outcome of record.outcomes.slice(this.count)) {
      if (typeof outcome === 'string') {
        const reason =
          'either a transaction used it, or its session has ended and the reply of the first attempt is gone';
        throw txnNumberSpent(id.txnNumber, reason);
      }
      if (outcome.errors) this.#roundFailedElsewhere = outcome.round ?? 0;
      this.add(outcome, record.time);
    }
  }

  #failedIn(round: number): number[] {
    if (this.#failed?.round !== round) {
      const errors = this.#outcomes.flatMap((outcome) => ((outcome.round ?? 0) === round && outcome.errors) || []);
      this.#failed = { round, statements: errors.map((error) => error.get('index') as number) };
    }
    return this.#failed.statements;
  }
}
