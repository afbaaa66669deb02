import { detach } from '../../base/codec.js';
import { CommandError } from '../../base/errors.js';
import { SESSION_LIFETIME_MS } from '../../base/limits.js';
import type { Sliced } from '../../base/structures/sliced.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import type { Step, WriteId } from '../journal/record.js';
import { DiskMap } from '../store/disk-map.js';
import type { Store } from '../store/store.js';

/** What is known of a session's latest write or transaction. */
export interface SessionRecord {
  readonly txnNumber: number;
  readonly outcomes: Step['outcome'][];
  readonly time: ClusterTime;
  readonly usedMs: number;
}

/** One round of deleting looks at this many records. */
const SWEPT_RECORDS_MAX = 200;

export const transactionTooOld = (txnNumber: number, newer: number): CommandError =>
  new CommandError(
    'TransactionTooOld',
    `Cannot use txnNumber ${txnNumber} on this session, because the newer txnNumber ${newer} has already been used`,
  );

/** For a retryable write whose number is the session's latest, and cannot be run or answered again. */
export const txnNumberSpent = (txnNumber: number, reason: string): CommandError =>
  new CommandError('TransactionTooOld', `Cannot use txnNumber ${txnNumber} for this write, because ${reason}`);

const holdsDocuments = (outcome: Step['outcome']): boolean =>
  typeof outcome === 'object' && (outcome.value ?? outcome.upserted ?? outcome.errors) !== undefined;

/**
 * What makes a retry harmless: each session's last write, and the reply that it earned. A record expires at the same
 * point of the journal on every node, and each node deletes it in its own time.
 */
export class Sessions {
  readonly #records: DiskMap<SessionRecord>;
  #sweptThrough = '';

  constructor(
    store: Store,
    private readonly head: { readonly elapsedMs: number },
  ) {
    this.#records = new DiskMap(store, 'sessions');
  }

  /** What has been applied of this write. Throws if its session has moved on. */
  find({ session, txnNumber }: WriteId): SessionRecord | undefined {
    const record = this.#get(session);
    if (record && record.txnNumber > txnNumber) throw transactionTooOld(txnNumber, record.txnNumber);
    return record?.txnNumber === txnNumber ? record : undefined;
  }

  /** Whether the reply that is kept for a session has documents in it, and so is worth freeing. */
  holdsDocuments(session: string): boolean {
    return this.#get(session)?.outcomes.some(holdsDocuments) ?? false;
  }

  isNext({ session, txnNumber, number }: Step): boolean {
    const record = this.#get(session);
    if (!record || record.txnNumber < txnNumber) return number === 0;
    return record.txnNumber === txnNumber && number === record.outcomes.length;
  }

  record({ session, txnNumber, number, outcome }: Step, time: ClusterTime): void {
    const outcomes = (number > 0 && this.#get(session)?.outcomes) || [];
    outcomes.push(holdsDocuments(outcome) ? detach(outcome) : outcome);
    this.#records.set(session, { txnNumber, outcomes, time, usedMs: this.head.elapsedMs });
  }

  /** Frees the reply of a session that has ended. Its number stays spent, so that a late attempt still does nothing. */
  end(session: string): void {
    const record = this.#get(session);
    if (!record?.outcomes.some(holdsDocuments)) return;
    this.#records.set(session, { ...record, outcomes: record.outcomes.map(() => 'aborted') });
  }

  /** Looks at the next few records, and deletes those that have expired. Returns whether there were any. */
  *deleteSomeExpired(): Sliced<boolean> {
    let hasDeleted = false;
    for (let count = 0; count < SWEPT_RECORDS_MAX; count++) {
      const [session = '', record] = this.#records.after(this.#sweptThrough) ?? [];
      this.#sweptThrough = session;
      if (!session) break;
      if (record && this.#hasExpired(record)) {
        this.#records.set(session, undefined);
        hasDeleted = true;
      }
      yield;
    }
    return hasDeleted;
  }

  save(): void {
    this.#records.save();
  }

  #get(session: string): SessionRecord | undefined {
    const record = this.#records.get(session);
    return record && !this.#hasExpired(record) ? record : undefined;
  }

  #hasExpired({ usedMs }: SessionRecord): boolean {
    return this.head.elapsedMs - usedMs > SESSION_LIFETIME_MS;
  }
}
