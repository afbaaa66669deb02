import { randomInt } from 'node:crypto';
import { encode } from '../../base/codec.js';
import { CommandError } from '../../base/errors.js';
import type { Log } from '../../base/log.js';
import type { NodeId } from '../../base/peers.js';
import { Deferred } from '../../base/structures/deferred.js';
import { type Clock, sleep } from '../../base/time/clock.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import { encodeCommit, encodeRecord } from './encoding.js';
import type { Journal } from './journal.js';
import {
  type Basis,
  type Commit,
  type Control,
  type Item,
  isApplied,
  type JournalRecord,
  type KeyHash,
  type Verdict,
} from './record.js';

/** Bounds on what encoding adds to a record, an item and a key, so that a record is sized before it is encoded. */
const RECORD_OVERHEAD_BYTES = 256;
const ITEM_OVERHEAD_BYTES = 64;
const KEY_BYTES = 9;

const RESEND_DELAY_MS = 20;

export type Bases = ReadonlyMap<Proposal, readonly KeyHash[]>;

/** A commit or a control on its way through the journal. A rejection means that its fate is unknown. */
export class Proposal extends Deferred<Verdict> {
  verdict: Verdict | undefined;
  /** What `content` encodes, if it is a commit. */
  commit: Commit | undefined;
  /** Its place in the record in flight. */
  item: number | undefined;
  /** How much of a body too big for one record has been sent ahead. */
  stagedBytes = 0;
  readonly overheadBytes: number = ITEM_OVERHEAD_BYTES;

  constructor(
    readonly content: Buffer | Control,
    public checkedAt: ClusterTime = 0,
    public bases?: Bases,
    public recheck?: () => Promise<ClusterTime>,
  ) {
    super();
    if (!Buffer.isBuffer(content)) this.overheadBytes += encode(content).length;
    for (const keys of bases?.values() ?? []) this.overheadBytes += ITEM_OVERHEAD_BYTES + KEY_BYTES * keys.length;
  }

  get bytes(): number {
    return this.overheadBytes + (Buffer.isBuffer(this.content) ? this.content.length - this.stagedBytes : 0);
  }

  settle(verdict: Verdict): void {
    this.verdict = verdict;
    // On a hot document each proposal names the one before, and the chain would never be collected.
    this.bases = undefined;
    this.resolve(verdict);
  }

  fail(error: unknown): void {
    this.verdict = 'its fate is unknown';
    this.reject(error);
  }
}

interface Flight {
  readonly record: JournalRecord;
  readonly bytes: Buffer;
  readonly proposals: readonly Proposal[];
}

/**
 * This node's way into the journal. It keeps one record in flight until it has seen that record applied, and
 * batches what arrives meanwhile. A commit too big for a record goes ahead in parts, one such commit at a
 * time, in the room that the others leave.
 */
export class JournalWriter {
  readonly incarnation = randomInt(1, 2 ** 48);
  #sequence = 0;
  #queue: Proposal[] = [];
  #oversize: Proposal[] = [];
  #flight: Flight | undefined;
  #rechecking: Proposal | undefined;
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

  /** @param recheck For a commit sent in parts: checks its keys again once they are in, and gives the time. */
  commit(commit: Commit, checkedAt: ClusterTime, bases?: Bases, recheck?: () => Promise<ClusterTime>): Proposal {
    const proposal = new Proposal(encodeCommit(commit), checkedAt, bases, recheck);
    proposal.commit = commit;
    // Its bases must fit the closing record. The caller runs void work again, in smaller pieces.
    if (proposal.overheadBytes > this.#roomBytes / 2) proposal.settle('it builds on too many unapplied commits');
    else if (this.#refusal) proposal.fail(this.#refusal);
    else this.#enqueue(proposal.bytes > this.#roomBytes ? this.#oversize : this.#queue, proposal);
    return proposal;
  }

  /** Controls are taken even while commits are refused: a tick that gets through is how a node recovers. */
  control(control: Control): Promise<Verdict> {
    const proposal = new Proposal(control);
    if (this.#isClosed) proposal.fail(this.#refusal);
    else this.#enqueue(this.#queue, proposal);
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
    for (const proposal of [...(this.#flight?.proposals ?? []), ...this.#queue, ...this.#oversize]) {
      proposal.fail(error);
    }
    this.#queue = [];
    this.#oversize = [];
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

  #enqueue(queue: Proposal[], proposal: Proposal): void {
    queue.push(proposal);
    this.#schedule();
  }

  #schedule(): void {
    if (this.#isScheduled || this.#flight || this.#queue.length + this.#oversize.length === 0) return;
    this.#isScheduled = true;
    void this.clock.turn().then(() => {
      this.#isScheduled = false;
      this.#launch();
    });
  }

  #launch(): void {
    const proposals: Proposal[] = [];
    const items: Item[] = [];
    let roomBytes = this.#roomBytes;
    /** False leaves the proposal waiting. */
    const take = (proposal: Proposal): boolean => {
      const builtOn = this.#resolveBases(proposal);
      if (builtOn === 'void') proposal.settle('a commit that it built on is void');
      else if (builtOn === 'later' || proposal.bytes > roomBytes) return false;
      else {
        const { content, checkedAt, stagedBytes, commit: decoded } = proposal;
        roomBytes -= proposal.bytes;
        proposal.item = proposals.push(proposal) - 1;
        if (!Buffer.isBuffer(content)) items.push(content);
        else items.push({ kind: 'commit', body: stagedBytes > 0 ? undefined : content, decoded, checkedAt, builtOn });
      }
      return true;
    };

    const [staged] = this.#oversize;
    if (staged && isFullyStaged(staged) && !this.#startRecheck(staged) && take(staged)) this.#oversize.shift();
    const keepsParts = (this.#oversize[0]?.stagedBytes ?? 0) > 0;
    // While parts are being sent they get at least half of a record, unless one waiting commit needs more.
    const reservedBytes = this.#oversize.length > 0 ? this.#roomBytes / 2 : 0;
    this.#queue = this.#queue.filter((proposal) => roomBytes <= reservedBytes || !take(proposal));
    const part = this.#nextPart(roomBytes);
    if (items.length === 0 && !part) {
      if (staged !== this.#oversize[0]) this.#schedule();
      return;
    }

    const sequence = ++this.#sequence;
    const replaces = sequence === 1 ? this.incarnationOnRecord() : undefined;
    const { node: writer, incarnation } = this;
    const record = { writer, incarnation, sequence, replaces, wallMs: this.clock.wallMs(), items, part, keepsParts };
    void this.#send(record, proposals);
  }

  #resolveBases({ bases }: Proposal): Basis[] | 'void' | 'later' | undefined {
    if (!bases?.size) return undefined;
    const resolved: Basis[] = [];
    for (const [{ verdict, item }, keys] of bases) {
      if (isApplied(verdict)) resolved.push({ keys, appliedAt: verdict });
      else if (verdict !== undefined) return 'void';
      else if (item === undefined) return 'later';
      else resolved.push({ keys, item });
    }
    return resolved;
  }

  #nextPart(roomBytes: number): Buffer | undefined {
    const [proposal] = this.#oversize;
    if (!proposal || isFullyStaged(proposal) || roomBytes === 0) return undefined;
    const part = (proposal.content as Buffer).subarray(proposal.stagedBytes, proposal.stagedBytes + roomBytes);
    proposal.stagedBytes += part.length;
    return part;
  }

  /** Sending parts can take longer than the guards remember. Returns whether the commit must wait. */
  #startRecheck(proposal: Proposal): boolean {
    if (!proposal.recheck || this.#rechecking === proposal) return proposal.recheck !== undefined;
    this.#rechecking = proposal;
    proposal
      .recheck()
      .then(
        (checkedAt) => {
          proposal.checkedAt = checkedAt;
          proposal.recheck = undefined;
        },
        (error) => {
          if (!(error instanceof CommandError))
            this.log.warn({ err: error }, 'a large commit could not be checked again');
          proposal.settle('its keys changed while its parts were sent');
          this.#oversize = this.#oversize.filter((other) => other !== proposal);
        },
      )
      .finally(() => {
        this.#rechecking = undefined;
        this.#schedule();
      });
    return true;
  }

  async #send(record: JournalRecord, proposals: readonly Proposal[]): Promise<void> {
    const bytes = encodeRecord(record);
    this.#flight = { record, bytes, proposals };
    for (let attempt = 1; this.#flight?.record === record; attempt++) {
      try {
        return await this.journal.append(bytes);
      } catch (error) {
        if (attempt === 1 && !this.#isClosed)
          this.log.warn({ err: error }, 'the journal did not take a record; resending');
        await sleep(this.clock, RESEND_DELAY_MS);
      }
    }
  }
}

const isFullyStaged = ({ content, stagedBytes }: Proposal): boolean => stagedBytes === (content as Buffer).length;
