import { detach } from '../../base/codec.js';
import { CommandError } from '../../base/errors.js';
import { SESSION_LIFETIME_MS } from '../../base/limits.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import type { Step, WriteId } from '../journal/record.js';
import type { SavedMap, SavedMaps } from '../store/saved-map.js';

/** What is known of a session's latest write or transaction. */
export interface SessionRecord {
  readonly txnNumber: number;
  readonly outcomes: Step['outcome'][];
  readonly time: ClusterTime;
  readonly usedMs: number;
}

export const transactionTooOld = (txnNumber: number, newer: number): CommandError =>
  new CommandError(
    'TransactionTooOld',
    `Cannot use txnNumber ${txnNumber} on this session, because the newer txnNumber ${newer} has already been used`,
  );

/** What makes a retry harmless: each session's last write, and the reply that it earned. */
export class Sessions {
  readonly #records: SavedMap<string, SessionRecord>;

  constructor(maps: SavedMaps) {
    this.#records = maps.open('sessions');
  }

  /** What has been applied of this write. Throws if its session has moved on. */
  find({ session, txnNumber }: WriteId): SessionRecord | undefined {
    const record = this.#records.get(session);
    if (record && record.txnNumber > txnNumber) throw transactionTooOld(txnNumber, record.txnNumber);
    return record?.txnNumber === txnNumber ? record : undefined;
  }

  /** The outcomes of a write's steps, from the one with that number on. */
  outcomesOf(id: WriteId, first: number): Step['outcome'][] {
    return this.find(id)?.outcomes.slice(first) ?? [];
  }

  isNext({ session, txnNumber, number }: Step): boolean {
    const record = this.#records.get(session);
    if (!record || record.txnNumber < txnNumber) return number === 0;
    return record.txnNumber === txnNumber && number === record.outcomes.length;
  }

  record({ session, txnNumber, number, outcome }: Step, time: ClusterTime, usedMs: number): void {
    const outcomes = (number > 0 && this.#records.get(session)?.outcomes) || [];
    const holdsDocuments = typeof outcome === 'object' && (outcome.value ?? outcome.upserted ?? outcome.errors);
    outcomes.push(holdsDocuments ? detach(outcome) : outcome);
    this.#records.set(session, { txnNumber, outcomes, time, usedMs });
  }

  expire(elapsedMs: number): void {
    for (const [session, { usedMs }] of this.#records.entries()) {
      if (elapsedMs - usedMs > SESSION_LIFETIME_MS) this.#records.delete(session);
    }
  }
}
