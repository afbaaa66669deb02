import { randomInt } from 'node:crypto';
import { CommandError } from '../../base/errors.js';
import type { Log } from '../../base/log.js';
import type { NodeId } from '../../base/peers.js';
import { type Clock, sleep } from '../../base/time/clock.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import { encodeCommit, encodeRecord } from './encoding.js';
import type { Journal } from './journal.js';
import { type DependenciesOf, type EncodedCommit, Proposal } from './proposal.js';
import {
  type Commit,
  type Control,
  type Dependency,
  type Item,
  isApplied,
  type JournalRecord,
  type Verdict,
} from './record.js';
import { Staging } from './staging.js';

/** A bound on what encoding adds to a record, so that it is sized before it is encoded. */
const RECORD_OVERHEAD_BYTES = 256;

const RESEND_DELAY_MS = 20;

interface Flight {
  readonly record: JournalRecord;
  readonly bytes: Buffer;
  readonly proposals: readonly Proposal[];
}

/**
 * This node's way into the journal. It keeps one record in flight until it has seen that record applied, and
 * batches what arrives meanwhile. A commit too big for a record goes ahead in parts, in the room that the others leave.
 */
export class JournalWriter {
  readonly incarnation = randomInt(1, 2 ** 48);
  #sequence = 0;
  #queue: Proposal[] = [];
  #staging = new Staging();
  #flight: Flight | undefined;
  readonly #rechecking = new Set<Proposal>();
  #isScheduled = false;
  #isClosed = false;
  #refusal: Error | undefined;

  /** @param incarnationOnRecord The last incarnation of this node that the applied state knows of. */
  constructor(
    private readonly node: NodeId,
    private readonly journal: Journal,
    private readonly clock: Clock,
    private readonly log: Log,
    private readonly incarnationOnRecord: () => number | undefined,
  ) {}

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

  /** The record that these bytes encode, if it is the one in flight. */
  recognize(bytes: Buffer): JournalRecord | undefined {
    const flight = this.#flight;
    return flight && (flight.bytes === bytes || flight.bytes.equals(bytes)) ? flight.record : undefined;
  }

  /** Told of every record as it is applied. `verdicts` is undefined if the record as a whole was void. */
  observe(record: JournalRecord, verdicts: readonly Verdict[] | undefined): void {
    const flight = this.#flight;
    if (record.incarnation !== this.incarnation || record.sequence !== flight?.record.sequence) return;
    if (verdicts) {
      this.#flight = undefined;
      for (const [item, proposal] of flight.proposals.entries()) proposal.settle(verdicts[item] as Verdict);
      this.#schedule();
    } else if (record.sequence === 1 && record.replaces === flight.record.replaces) {
      // This node had not yet applied the records of its last life.
      void this.#send({ ...flight.record, replaces: this.incarnationOnRecord() }, flight.proposals);
    }
  }

  /** Fails everything that waits, and new commits too until `resume`. The record in flight is still resent. */
  refuse(error: Error): void {
    this.#refusal = error;
    for (const proposal of [...(this.#flight?.proposals ?? []), ...this.#queue, ...this.#staging.proposals]) {
      proposal.fail(error);
    }
    this.#queue = [];
    this.#staging = new Staging();
  }

  resume(): void {
    this.#refusal = undefined;
  }

  /** Follows `refuse`, and stops resending too. */
  close(): void {
    this.#isClosed = true;
    this.#flight = undefined;
  }

  get #roomBytes(): number {
    return this.journal.recordBytesMax - RECORD_OVERHEAD_BYTES;
  }

  #propose(proposal: Proposal): Proposal {
    // Its dependencies must fit the closing record. The caller runs void work again, in smaller pieces.
    if (proposal.overheadBytes > this.#roomBytes / 2) proposal.settle('it builds on too many unapplied commits');
    else if (this.#refusal) proposal.fail(this.#refusal);
    else {
      if (proposal.bytes > this.#roomBytes) this.#staging.add(proposal);
      else this.#queue.push(proposal);
      this.#schedule();
    }
    return proposal;
  }

  #schedule(): void {
    if (this.#isScheduled || this.#flight || this.#queue.length + this.#staging.size === 0) return;
    this.#isScheduled = true;
    void this.clock.turn().then(() => {
      this.#isScheduled = false;
      this.#launch();
    });
  }

  #launch(): void {
    const staging = this.#staging;
    const proposals: Proposal[] = [];
    const items: Item[] = [];
    let roomBytes = this.#roomBytes;
    let hasDropped = false;
    /** False leaves the proposal waiting. */
    const take = (proposal: Proposal): boolean => {
      const builtOn = resolveDependencies(proposal);
      if (builtOn === 'void') {
        proposal.settle('a commit that it built on is void');
        hasDropped = true;
      } else if (builtOn === 'later' || proposal.bytes > roomBytes) return false;
      else {
        roomBytes -= proposal.bytes;
        proposal.item = proposals.push(proposal) - 1;
        items.push(itemOf(proposal, builtOn));
      }
      return true;
    };

    for (const staged of staging.size > 0 ? staging.proposals : []) {
      if (staged.unsentBytes === 0 && !this.#awaitsRecheck(staged) && take(staged)) staging.delete(staged);
    }
    // While parts are being sent they get at least half of a record, unless one waiting commit needs more.
    const reservedBytes = staging.size > 0 ? this.#roomBytes / 2 : 0;
    this.#queue = this.#queue.filter((proposal) => roomBytes <= reservedBytes || !take(proposal));
    const keptLanes = staging.size > 0 ? staging.lanes : [];
    const parts = staging.size > 0 ? staging.takeParts(roomBytes) : [];
    if (items.length === 0 && parts.length === 0) {
      // What was waiting for a commit that has just been dropped can now be dropped too.
      if (hasDropped) this.#schedule();
      return;
    }

    const sequence = ++this.#sequence;
    const replaces = sequence === 1 ? this.incarnationOnRecord() : undefined;
    const { node: writer, incarnation } = this;
    const record = { writer, incarnation, sequence, replaces, wallMs: this.clock.wallMs(), items, parts, keptLanes };
    void this.#send(record, proposals);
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
      this.#staging.delete(proposal);
    }
    this.#rechecking.delete(proposal);
    this.#schedule();
  }

  async #send(record: JournalRecord, proposals: readonly Proposal[]): Promise<void> {
    const bytes = encodeRecord(record);
    this.#flight = { record, bytes, proposals };
    for (let attempt = 1; this.#flight?.record === record; attempt++) {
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

/** Says `later` while a commit that it builds on is in no record yet. */
function resolveDependencies({ dependencies }: Proposal): Dependency[] | 'void' | 'later' | undefined {
  if (!dependencies?.size) return undefined;
  const resolved: Dependency[] = [];
  for (const [{ verdict, item }, keys] of dependencies) {
    if (isApplied(verdict)) resolved.push({ keys, appliedAt: verdict });
    else if (verdict !== undefined) return 'void';
    else if (item === undefined) return 'later';
    else resolved.push({ keys, item });
  }
  return resolved;
}

function itemOf({ content, checkedAt, lane }: Proposal, builtOn: Dependency[] | undefined): Item {
  if (!('pieces' in content)) return content;
  const { commit: decoded, pieces } = content;
  const body = lane ?? (pieces.length === 1 ? (pieces[0] as Buffer) : Buffer.concat(pieces));
  return { kind: 'commit', body, decoded, checkedAt, builtOn };
}
