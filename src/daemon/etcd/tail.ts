import type { Follower, JournalEntry, Mark } from '../../engine/storage/journal/journal.js';
import type { WatchReply } from './api.js';
import type { EtcdClient } from './client.js';
import { recordIn } from './compression.js';
import type { Connection, WatchStream } from './connection.js';
import { KEYS } from './keys.js';

const CHECK_INTERVAL_MS = 200;
/** Checks that a watch may stay silent while records are known to exist. It doubles while moving does not help. */
const PATIENCE_MIN = 2;
const PATIENCE_MAX = 32;
/** Checks after which a watch that fled the client's current member tries it again. */
const CHECKS_AWAY_MAX = 50;
const REWATCH_DELAY_MS = 40;

export interface TailSource {
  readonly client: EtcdClient;
  /** The position before the first record in etcd. */
  readonly base: number;
  /** Learns the newest revision, and passes it to `expect`. Never rejects. */
  poll(): Promise<unknown>;
}

/**
 * Delivers each record after a mark exactly once, over watches that are not trusted to do so: old versions of etcd
 * skip and repeat events, and a frozen member sends nothing at all.
 */
export class Tail {
  readonly #source: TailSource;
  readonly #follower: Follower;
  readonly #checks = setInterval(() => this.#check(), CHECK_INTERVAL_MS);
  #delivered: Mark;
  #expectedRevision = 0;
  #member: Connection;
  #lastCurrent: Connection;
  #stream: WatchStream | undefined;
  #rewatch: NodeJS.Timeout | undefined;
  #silentChecks = 0;
  #stalledChecks = 0;
  #checksAway = 0;
  #patience = PATIENCE_MIN;
  #polling = false;
  #stopped = false;

  constructor(source: TailSource, after: Mark, follower: Follower) {
    this.#source = source;
    this.#follower = follower;
    this.#delivered = after;
    this.#member = source.client.current;
    this.#lastCurrent = this.#member;
    this.#watch(this.#member);
    this.#poll();
  }

  get delivered(): Mark {
    return this.#delivered;
  }

  /** Notes that a record exists at this revision, so that a watch which withholds it is replaced. */
  expect(revision: number): void {
    this.#expectedRevision = Math.max(this.#expectedRevision, revision);
  }

  fail(error: Error): void {
    if (this.#stopped) return;
    this.stop();
    this.#follower.failed(error);
  }

  stop(): void {
    this.#stopped = true;
    clearInterval(this.#checks);
    this.#dropWatch();
  }

  #watch(member: Connection): void {
    this.#dropWatch();
    this.#member = member;
    this.#stalledChecks = 0;
    this.#checksAway = 0;
    // A revision holds one event, so a fragment never ends in the middle of one.
    const create = { key: KEYS.head, startRevision: this.#delivered.revision + 1, fragment: true };
    const stream = member.watch({ create });
    this.#stream = stream;
    stream.on('data', (reply) => this.#receive(reply)).on('end', () => this.#watchElsewhere());
  }

  #dropWatch(): void {
    clearTimeout(this.#rewatch);
    this.#stream?.cancel();
  }

  #watchElsewhere(): void {
    this.#dropWatch();
    const { client } = this.#source;
    this.#rewatch = setTimeout(
      () => this.#watch(client.current === this.#member ? client.after(this.#member) : client.current),
      REWATCH_DELAY_MS,
    );
  }

  #receive({ events, canceled, compactRevision }: WatchReply): void {
    if (compactRevision !== '0') {
      this.stop();
      this.#follower.stranded();
      return;
    }
    const entries: JournalEntry[] = [];
    let next = this.#delivered.position + 1;
    let skipped = false;
    for (const { kv } of events) {
      const position = this.#source.base + Number(kv.version);
      if (position === next)
        entries.push({ position: next++, revision: Number(kv.modRevision), record: recordIn(kv.value) });
      else skipped ||= position > next;
    }
    // A new watch either fills the gap or reports that its records were compacted.
    if (skipped || canceled) this.#watchElsewhere();
    const last = entries.at(-1);
    if (!last) return;
    this.#delivered = { position: last.position, revision: last.revision };
    this.#silentChecks = 0;
    this.#stalledChecks = 0;
    this.#patience = PATIENCE_MIN;
    this.#follower.deliver(entries);
  }

  #check(): void {
    const { current } = this.#source.client;
    const clientMoved = current !== this.#lastCurrent;
    this.#lastCurrent = current;
    if (this.#expectedRevision > this.#delivered.revision && ++this.#stalledChecks > this.#patience) {
      this.#patience = Math.min(2 * this.#patience, PATIENCE_MAX);
      this.#stalledChecks = 0;
      this.#watchElsewhere();
    } else if (current !== this.#member && (clientMoved || ++this.#checksAway > CHECKS_AWAY_MAX)) {
      this.#watch(current);
    }
    if (++this.#silentChecks % PATIENCE_MIN === 0) this.#poll();
  }

  async #poll(): Promise<void> {
    if (this.#polling) return;
    this.#polling = true;
    await this.#source.poll();
    this.#polling = false;
  }
}
