import type { Logger } from 'pino';
import type { Follower, Journal, Mark } from '../../engine/storage/journal/journal.js';
import type { Operation, TxnReply } from './api.js';
import { type EtcdClient, etcdSaid } from './client.js';
import { RecordCompressor } from './compression.js';
import { KEYS, THROUGH_THE_LOG } from './keys.js';
import { SpaceRecovery } from './space-recovery.js';
import { Tail } from './tail.js';
import { hasFreshReads } from './version.js';

/** Where a journal begins. It never changes, and every node keeps a copy. */
export interface JournalOrigin {
  /** The value of `KEYS.identity`. */
  readonly identity: string;
  /** The position at which the founder's own journal ended. */
  readonly base: number;
  /** The revision before the first record. */
  readonly revision: number;
}

/** Only a full record is sent while another is in flight, so this matters to large writes, and on slow links and disks. */
const FLIGHTS_MAX = 8;
/** A compaction costs every member an fsync, so a few records are not worth one. */
const COMPACTION_REVISIONS_MIN = 256;

const READ_HEAD: Operation[] = [{ range: { key: KEYS.head, keysOnly: true } }];

/** The journal of a cluster: the successive values of one etcd key. */
export class EtcdJournal implements Journal {
  readonly flightsMax = FLIGHTS_MAX;
  readonly isWorthGathering = true;
  readonly #client: EtcdClient;
  readonly #origin: JournalOrigin;
  readonly #space: SpaceRecovery;
  readonly #compressor = new RecordCompressor();
  readonly #tails = new Set<Tail>();
  readonly #log: Logger;
  #isPollFailing = false;
  #trimmableRevision = 0;
  #compactedRevision = 0;

  constructor(client: EtcdClient, origin: JournalOrigin, log: Logger) {
    this.#client = client;
    this.#origin = origin;
    this.#log = log;
    this.#space = new SpaceRecovery(client, () => this.#compact(true), log);
  }

  get recordBytesMax(): number {
    return this.#compressor.recordBytesMax;
  }

  async append(record: Buffer): Promise<void> {
    try {
      const { header } = await this.#transact([{ put: { key: KEYS.head, value: this.#compressor.compress(record) } }]);
      for (const tail of this.#tails) tail.expect(Number(header.revision));
    } catch (error) {
      if (etcdSaid(error, 'database space exceeded')) this.#space.recover();
      throw error;
    }
  }

  follow(after: Mark, follower: Follower): () => void {
    const { base, revision } = this.#origin;
    if (after.position < base) {
      const notice = setImmediate(() => follower.stranded());
      return () => clearImmediate(notice);
    }
    const source = { client: this.#client, base, poll: () => this.#poll() };
    const tail = new Tail(source, { position: after.position, revision: after.revision || revision }, follower);
    this.#tails.add(tail);
    return () => {
      tail.stop();
      this.#tails.delete(tail);
    };
  }

  async barrier(): Promise<number> {
    const trustsReads = this.#client.connections.every(({ version }) => version && hasFreshReads(version));
    return (await this.#readHead(!trustsReads)).position;
  }

  async trim(through: Mark): Promise<void> {
    this.#trimmableRevision = Math.max(this.#trimmableRevision, through.revision);
    if (this.#trimmableRevision - this.#compactedRevision >= COMPACTION_REVISIONS_MIN) await this.#compact(false);
  }

  close(): void {
    for (const tail of this.#tails) tail.stop();
  }

  async #compact(physical: boolean): Promise<void> {
    const revision = this.#trimmableRevision;
    if (revision === 0) return;
    await this.#client.request('Compact', { revision, physical }).catch((error) => {
      if (!etcdSaid(error, 'has been compacted')) throw error;
    });
    this.#compactedRevision = revision;
  }

  /** An outage is ridden out, since the next poll asks again. The log has the cause with which it began. */
  async #poll(): Promise<void> {
    try {
      await this.#readHead(false);
      this.#isPollFailing = false;
    } catch (error) {
      if (this.#isPollFailing || this.#client.closed) return;
      this.#isPollFailing = true;
      this.#log.warn({ reason: (error as Error).message }, 'could not read the journal in etcd');
    }
  }

  /** Also proves that etcd still holds what the followers have been given. */
  async #readHead(throughTheLog: boolean): Promise<Mark> {
    const before = [...this.#tails].map((tail) => ({ tail, seen: tail.delivered }));
    const { outcomes } = await this.#transact(READ_HEAD, throughTheLog ? THROUGH_THE_LOG : []);
    const newest = outcomes[0]?.range?.kvs[0];
    const head = {
      position: this.#origin.base + Number(newest?.version ?? 0),
      revision: Number(newest?.modRevision ?? this.#origin.revision),
    };
    const overtaken = before.find(({ seen }) => seen.position > head.position || seen.revision > head.revision);
    if (overtaken) {
      // A plain read can be stale on old versions of etcd, which must not stop a node.
      if (!throughTheLog) return this.#readHead(true);
      throw this.#fail(
        `etcd's journal ends at position ${head.position}, but this node has applied ${overtaken.seen.position}: ` +
          'etcd has lost writes, or was restored from a backup',
      );
    }
    for (const tail of this.#tails) tail.expect(head.revision);
    return head;
  }

  /** Runs the operations only if etcd holds this journal. */
  async #transact(success: Operation[], failure: Operation[] = []): Promise<TxnReply> {
    const reply = await this.#client.request('Txn', {
      compare: [{ key: KEYS.identity, target: 'VALUE', value: this.#origin.identity }],
      success,
      failure,
    });
    if (reply.succeeded) return reply;
    throw this.#fail("etcd does not hold this cluster's journal: it was wiped, or it is another etcd");
  }

  #fail(reason: string): Error {
    const error = new Error(reason);
    for (const tail of this.#tails) tail.fail(error);
    return error;
  }
}
