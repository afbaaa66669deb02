import { randomInt } from 'node:crypto';
import { CommandError } from '../../base/errors.js';
import type { Log } from '../../base/log.js';
import type { NodeId } from '../../base/peers.js';
import { type Clock, sleep } from '../../base/time/clock.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import { Gathering } from '../../base/time/gathering.js';
import { encodeCommit, encodeRecord } from './encoding.js';
import type { Journal } from './journal.js';
import { type DependenciesOf, type EncodedCommit, Proposal } from './proposal.js';
import type { Commit, Control, JournalRecord, Verdict } from './record.js';
import { RecordBuilder } from './record-builder.js';
import { Staging } from './staging.js';

/** A bound on what encoding adds to a record, so that it is sized before it is encoded. */
const RECORD_OVERHEAD_BYTES = 256;

const RESEND_DELAY_MS = 20;

interface Flight {
  readonly record: JournalRecord;
  readonly bytes: Buffer;
  readonly proposals: readonly Proposal[];
  readonly sentMs: number;
}

/**
 * This node's way into the journal. It batches what arrives while a record is in flight, and sends another record
 * meanwhile only if it can fill it. A commit too big for a record goes ahead in parts, in the room that the others leave.
 *
 * Records in flight may be applied in any order. So a commit waits for the verdict of any that it builds on, unless
 * both go in one record.
 */
export class JournalWriter {
  readonly incarnation = randomInt(1, 2 ** 48);
  #sequence = 0;
  #queue: Proposal[] = [];
  readonly #staging = new Staging();
  #flights: Flight[] = [];
  /** Whether its first record has been applied, which tells the cluster of this incarnation. */
  #isKnown = false;
  readonly #rechecking = new Set<Proposal>();
  #isScheduled = false;
  #isClosed = false;
  #refusal: Error | undefined;
  readonly #gathering: Gathering | undefined;

  /** @param incarnationOnRecord The last incarnation of this node that the applied state knows of. */
  constructor(
    private readonly node: NodeId,
    private readonly journal: Journal,
    private readonly clock: Clock,
    private readonly log: Log,
    private readonly incarnationOnRecord: () => number | undefined,
  ) {
    this.#gathering = journal.isWorthGathering ? new Gathering(clock) : undefined;
  }

  /** For a commit that is small enough to encode at once. */
  commit(commit: Commit, checkedAt: ClusterTime, dependencies?: DependenciesOf): Proposal {
    return this.#propose(new Proposal({ commit, pieces: [encodeCommit(commit)] }, checkedAt, dependencies));
  }

  /** @param recheck If it is sent in parts: checks its keys again once they are in, and gives the time. */
  commitEncoded(encoded: EncodedCommit, checkedAt: ClusterTime, recheck: () => Promise<ClusterTime>): Proposal {
    return this.#propose(new Proposal(encoded, checkedAt, undefined, recheck));
  }

  /** Controls are taken even while commits are refused: a tick that gets through is how a node recovers. */
  control(control: Control): Promise<Verdict> {
    const proposal = new Proposal(control);
    if (this.#isClosed) proposal.fail(this.#refusal);
    else {
      this.#queue.push(proposal);
      this.#schedule();
    }
    return proposal.promise;
  }

  /** The record that these bytes encode, if it is in flight. */
  recognize(bytes: Buffer): JournalRecord | undefined {
    return this.#flights.find((flight) => flight.bytes === bytes || flight.bytes.equals(bytes))?.record;
  }

  /** Told of every record as it is applied. `verdicts` is undefined if the record as a whole was void. */
  observe(record: JournalRecord, verdicts: readonly Verdict[] | undefined): void {
    if (record.incarnation !== this.incarnation) return;
    const flight = this.#flights.find((each) => each.record.sequence === record.sequence);
    if (!flight) return;
    if (verdicts) {
      this.#land(flight);
      this.#isKnown = true;
      this.#staging.land(flight.record.parts);
      for (const [item, proposal] of flight.proposals.entries()) proposal.settle(verdicts[item] as Verdict);
      this.#gather(flight);
      this.#schedule();
    } else if (record.sequence === 1 && record.replaces === flight.record.replaces) {
      // This node had not yet applied the records of its last life.
      this.#land(flight);
      void this.#send({ ...flight.record, replaces: this.incarnationOnRecord() }, flight.proposals);
    }
  }

  /** Fails everything that waits, and new commits too until `resume`. The records in flight are still resent. */
  refuse(error: Error): void {
    this.#refusal = error;
    const staged = this.#staging.proposals;
    for (const proposal of [...this.#flights.flatMap(({ proposals }) => proposals), ...this.#queue, ...staged]) {
      proposal.fail(error);
    }
    for (const proposal of staged) this.#staging.abandon(proposal);
    this.#queue = [];
  }

  resume(): void {
    this.#refusal = undefined;
  }

  /** Follows `refuse`, and stops resending too. */
  close(): void {
    this.#isClosed = true;
    this.#flights = [];
  }

  get #roomBytes(): number {
    return this.journal.recordBytesMax - RECORD_OVERHEAD_BYTES;
  }

  #propose(proposal: Proposal): Proposal {
    // Its dependencies must fit the closing record. The caller runs void work again, in smaller pieces.
    if (proposal.overheadBytes > this.#roomBytes / 2) proposal.settle('it builds on too many unapplied commits');
    else if (this.#refusal) proposal.fail(this.#refusal);
    else {
      this.#queue.push(proposal);
      this.#schedule();
    }
    return proposal;
  }

  #schedule(): void {
    const flightsMax = this.#isKnown ? this.journal.flightsMax : 1;
    if (this.#isScheduled || this.#flights.length >= flightsMax || this.#queue.length + this.#staging.size === 0)
      return;
    this.#isScheduled = true;
    void this.clock.turn().then(() => {
      const isLaunched = this.#isRecordDue && this.#launch();
      this.#isScheduled = false;
      if (isLaunched) this.#schedule();
    });
  }

  /** Has the next record wait for the writers that this one has answered. Nobody comes back after a control. */
  #gather({ record, sentMs }: Flight): void {
    this.#gathering?.roundEnded(
      sentMs,
      record.items.filter(({ kind }) => kind === 'commit').length,
      this.#queue.length,
      () => this.#schedule(),
    );
  }

  /** While a record is in flight, or more commits are expected, only a full one is worth its cost. */
  get #isRecordDue(): boolean {
    if (this.#flights.length === 0 && (this.#gathering?.isComplete(this.#queue.length) ?? true)) return true;
    const queuedBytes = this.#queue.reduce((total, { bytes }) => total + bytes, 0);
    return queuedBytes >= this.#roomBytes || this.#staging.unsentBytes > 0;
  }

  /** Returns whether anything changed, so that another try might find more to send. */
  #launch(): boolean {
    const staging = this.#staging;
    const record = new RecordBuilder(this.#sequence + 1, this.#roomBytes);
    this.#queue = this.#queue.filter((proposal) => record.canEverHold(proposal) || void staging.add(proposal));
    for (const arrived of staging.size > 0 ? staging.arrived : []) {
      if (this.#awaitsRecheck(arrived) || !record.offer(arrived)) continue;
      if (arrived.verdict === undefined) staging.close(arrived);
      else staging.abandon(arrived);
    }
    // While parts are being sent they get at least half of a record, unless one waiting commit needs more.
    const reservedBytes = staging.size > 0 ? this.#roomBytes / 2 : 0;
    this.#queue = this.#queue.filter((proposal) => record.leftBytes <= reservedBytes || !record.offer(proposal));
    const parts = staging.takeParts(record.leftBytes);
    const { items, proposals, hasDropped } = record;
    if (items.length === 0 && parts.length === 0) return hasDropped;

    const sequence = ++this.#sequence;
    const replaces = sequence === 1 ? this.incarnationOnRecord() : undefined;
    const [wallMs, abandoned] = [this.clock.wallMs(), staging.takeAbandoned()];
    const { node: writer, incarnation } = this;
    void this.#send({ writer, incarnation, sequence, replaces, wallMs, items, parts, abandoned }, proposals);
    return true;
  }

  #land(flight: Flight): void {
    this.#flights = this.#flights.filter((other) => other !== flight);
  }

  /** Sending parts can take longer than the guards remember, so the commit's keys are checked again before it closes. */
  #awaitsRecheck(proposal: Proposal): boolean {
    if (proposal.recheck && !this.#rechecking.has(proposal)) void this.#recheck(proposal, proposal.recheck);
    return proposal.recheck !== undefined;
  }

  async #recheck(proposal: Proposal, recheck: () => Promise<ClusterTime>): Promise<void> {
    this.#rechecking.add(proposal);
    try {
      proposal.checkedAt = await recheck();
      proposal.recheck = undefined;
    } catch (error) {
      if (!(error instanceof CommandError)) this.log.warn({ err: error }, 'a large commit could not be checked again');
      proposal.settle('its keys changed while its parts were sent');
      this.#staging.abandon(proposal);
    }
    this.#rechecking.delete(proposal);
    this.#schedule();
  }

  async #send(record: JournalRecord, proposals: readonly Proposal[]): Promise<void> {
    const bytes = encodeRecord(record);
    const flight = { record, bytes, proposals, sentMs: this.#gathering?.roundBegan(proposals.length) ?? 0 };
    this.#flights.push(flight);
    for (let attempt = 1; this.#flights.includes(flight); attempt++) {
      try {
        return await this.journal.append(bytes);
      } catch (error) {
        const isNews = attempt === 1 && !this.#isClosed;
        if (isNews) this.log.warn({ err: error }, 'the journal did not take a record; resending');
        await sleep(this.clock, RESEND_DELAY_MS);
      }
    }
  }
}
