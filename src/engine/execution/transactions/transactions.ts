import { CommandError } from '../../base/errors.js';
import { OPEN_TRANSACTIONS_MAX, SESSION_LIFETIME_MS, TRANSACTION_LIFETIME_MS } from '../../base/limits.js';
import { ChurningMap } from '../../base/structures/churning-map.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import type { Operation } from '../../base/time/operation.js';
import type { WriteId } from '../../storage/journal/record.js';
import { transactionTooOld, txnNumberSpent } from '../../storage/state/sessions.js';
import { ownerOf, sessionOfOwner } from '../writes/commit/locks.js';
import type { WriteServices } from '../writes/commit/services.js';
import { noSuchTransaction } from './conflicts.js';
import { Transaction } from './transaction.js';

/** This many ended sessions fit one record of any journal. */
const ENDED_SESSIONS_MAX = 200;

/** The latest transaction of each session that uses this node. */
export class Transactions {
  readonly #latest = new ChurningMap<string, Transaction>();
  /** The open ones, and those that have ended since they were last counted. */
  #maybeOpen: Transaction[] = [];

  constructor(private readonly services: WriteServices) {
    services.locks.onWanted = (owner) => {
      const transaction = this.#latest.get(sessionOfOwner(owner));
      if (transaction && ownerOf(transaction.id) === owner) transaction.abortIfDeserted();
    };
  }

  get openCount(): number {
    this.#forgetEnded();
    return this.#maybeOpen.length;
  }

  get openSessions(): string[] {
    return [...this.#latest].flatMap(([session, { state }]) => (state === 'open' ? [session] : []));
  }

  /** @param snapshot A time that this node has applied. */
  begin(id: WriteId, snapshot: ClusterTime): Transaction {
    const { state, clock } = this.services.core;
    const previous = this.#of(id);
    // A driver may send a transaction's first statement again, as long as nothing came of it.
    if (state.sessions.find(id) || (previous && previous.state !== 'aborted')) {
      throw new CommandError(
        'ConflictingOperationInProgress',
        `txnNumber ${id.txnNumber} has already been used on this session`,
      );
    }
    if (this.#maybeOpen.length >= OPEN_TRANSACTIONS_MAX && this.openCount >= OPEN_TRANSACTIONS_MAX) {
      throw new CommandError(
        'OperationFailed',
        `This node has ${OPEN_TRANSACTIONS_MAX} open transactions, which is the limit`,
      );
    }
    const transaction = new Transaction(this.services, id, snapshot, clock.monotonicMs());
    this.#latest.set(id.session, transaction);
    this.#maybeOpen.push(transaction);
    return transaction;
  }

  /** Throws unless it is open. */
  get(id: WriteId): Transaction {
    const transaction = this.#of(id);
    if (!transaction) throw noSuchTransaction(id, 'is not in progress on this node');
    transaction.checkOpen();
    return transaction;
  }

  /** A retryable write takes the session's next number too, which ends an older transaction. */
  yieldTo(id: WriteId): void {
    if (this.#of(id)) throw txnNumberSpent(id.txnNumber, 'a transaction on this session has that number');
  }

  /** Gives the same answer when it is retried, through any node. */
  async commit(id: WriteId): Promise<ClusterTime> {
    return this.#of(id)?.commit() ?? this.#settle(id);
  }

  async abort(id: WriteId): Promise<void> {
    const transaction = this.#of(id);
    if (transaction?.state === 'open') return transaction.abort();
    if (transaction?.state === 'aborted') throw noSuchTransaction(id, 'has been aborted');
    if (transaction?.state !== 'committed') await this.#settle(id);
    throw new CommandError(
      'TransactionCommitted',
      `Transaction with { txnNumber: ${id.txnNumber} } has been committed`,
    );
  }

  /** Frees the replies that are kept for these sessions' retries, where they hold documents. */
  async freeReplies(sessions: Iterable<string>, operation: Operation): Promise<void> {
    const { state, writer } = this.services.core;
    const holding: string[] = [];
    for (const session of sessions) {
      if (operation.mustPause) await operation.yield();
      if (state.sessions.holdsDocuments(session)) holding.push(session);
    }
    for (let at = 0; at < holding.length; at += ENDED_SESSIONS_MAX) {
      await operation.wait(
        writer.control({ kind: 'endSessions', sessions: holding.slice(at, at + ENDED_SESSIONS_MAX) }),
      );
    }
  }

  /** Aborts the open transactions of these sessions, or of all. */
  async endSessions(sessions: Iterable<string> = this.#latest.keys()): Promise<void> {
    const open = [...sessions].map((session) => this.#latest.get(session)).filter((found) => found?.state === 'open');
    await Promise.all(open.map((transaction) => transaction?.abort()));
  }

  expire(): void {
    this.#forgetEnded();
    const nowMs = this.services.core.clock.monotonicMs();
    for (const [session, transaction] of this.#latest) {
      const ageMs = nowMs - transaction.startedMs;
      if (ageMs < TRANSACTION_LIFETIME_MS) continue;
      if (transaction.state === 'open') void transaction.abort();
      // Whether it committed is in the replicated state, for a retry to find.
      if (transaction.state === 'committing' || ageMs > SESSION_LIFETIME_MS) this.#forget(session, transaction);
    }
  }

  /** The transaction of that very number. An older one is ended, and a newer one makes this request too old. */
  #of(id: WriteId): Transaction | undefined {
    const latest = this.#latest.get(id.session);
    if (!latest || latest.id.txnNumber === id.txnNumber) return latest;
    if (latest.id.txnNumber > id.txnNumber) throw transactionTooOld(id.txnNumber, latest.id.txnNumber);
    this.#forget(id.session, latest);
    return undefined;
  }

  #forgetEnded(): void {
    this.#maybeOpen = this.#maybeOpen.filter(({ state }) => state === 'open' || state === 'committing');
  }

  #forget(session: string, transaction: Transaction): void {
    this.#latest.delete(session);
    void transaction.abort();
  }

  /**
   * Decides a transaction that another node, or an earlier life of this one, may have been committing. Its id is
   * spent on an abort first, so that a commit still in flight cannot land after the client has heard no.
   */
  async #settle(id: WriteId): Promise<ClusterTime> {
    const { state, writer, replica } = this.services.core;
    if (!state.sessions.find(id)) {
      const step = { ...id, number: 0, outcome: 'aborted' } as const;
      await writer.commit({ versions: [], keys: [], effects: [], step }, replica.time).promise;
    }
    const record = state.sessions.find(id);
    if (record?.outcomes[0] === 'committed') return record.time;
    throw noSuchTransaction(id, 'has been aborted');
  }
}
